import { EdgetideError } from './errors.ts';
import { type FlavourName, HYPERVISORS, type Hypervisor, type ImagePart, type UnikernelConfig } from './image.ts';

export interface FlavourRules {
  hypervisors: readonly Hypervisor[];
  /** Under Xen, unless the image says otherwise. */
  mode: 'pv' | 'pvh';
  /** In MiB, unless the image or the build says otherwise. */
  memory: number;
  needs: readonly ImagePart[];
  allows: readonly ImagePart[];
  /** The fields of a build that reach the guest. */
  takes: readonly ('env' | 'command' | 'files')[];
}

const XEN = { hypervisors: ['xen'], mode: 'pv' } as const;
const EITHER = { hypervisors: ['xen', 'qemu'], mode: 'pv' } as const;
const BOTH_FIELDS = ['env', 'command'] as const;

/** What a push, an apply and a placement must know of each flavour. agent/guests/boot-plan.ts boots it. */
export const FLAVOUR_RULES: Record<FlavourName, FlavourRules> = {
  clickos: { ...XEN, memory: 12, needs: ['kernel', 'click'], allows: ['initrd'], takes: ['env'] },
  minicache: { ...XEN, memory: 64, needs: ['kernel', 'disk'], allows: ['initrd'], takes: ['command'] },
  rumprun: {
    ...XEN,
    hypervisors: ['xen', 'hvt', 'spt'],
    memory: 64,
    needs: ['kernel'],
    allows: ['initrd', 'disk'],
    takes: BOTH_FIELDS,
  },
  mirageos: {
    hypervisors: HYPERVISORS,
    mode: 'pvh',
    memory: 256,
    needs: ['kernel'],
    allows: ['initrd', 'disk'],
    takes: ['command'],
  },
  unikraft: { ...EITHER, memory: 64, needs: ['kernel'], allows: ['initrd', 'disk'], takes: [...BOTH_FIELDS, 'files'] },
  osv: { hypervisors: ['qemu'], mode: 'pvh', memory: 256, needs: ['disk'], allows: ['kernel'], takes: BOTH_FIELDS },
  linux: { ...EITHER, memory: 256, needs: ['kernel'], allows: ['initrd', 'disk'], takes: BOTH_FIELDS },
  custom: {
    ...EITHER,
    hypervisors: HYPERVISORS,
    memory: 64,
    needs: ['kernel'],
    allows: ['initrd', 'disk'],
    takes: BOTH_FIELDS,
  },
};

const TEMPLATE_NAMES = [
  ...['ADDRESS', 'PREFIX', 'NETMASK', 'GATEWAY', 'MAC', 'PORT', 'INSTANCE', 'SERVICE', 'BUILD'],
  ...['ZONE', 'RESOLVER', 'RESOLVER_PORT'],
];

export function defaultMemory({ flavour, memory }: UnikernelConfig): number {
  return memory ?? FLAVOUR_RULES[flavour].memory * 2 ** 20;
}

export function modeOf({ flavour, mode }: Pick<UnikernelConfig, 'flavour' | 'mode'>): FlavourRules['mode'] {
  return mode ?? FLAVOUR_RULES[flavour].mode;
}

export function isXenPv(image: Pick<UnikernelConfig, 'flavour' | 'hypervisor' | 'mode'>): boolean {
  return image.hypervisor === 'xen' && modeOf(image) === 'pv';
}

/** Throws unless an image with this config and these parts could boot. */
export function checkUnikernel(config: UnikernelConfig, parts: readonly ImagePart[]): void {
  const { flavour, hypervisor, mode, cmdline } = config;
  const { hypervisors, needs, allows } = FLAVOUR_RULES[flavour];
  const refuse = (problem: string, remedy: string): never => {
    throw new EdgetideError('invalid', `A ${flavour} image ${problem}.`, remedy);
  };
  if (!hypervisors.includes(hypervisor)) refuse(`cannot run on ${hypervisor}`, `Use --hypervisor ${hypervisors[0]}.`);
  if (mode && hypervisor !== 'xen') refuse(`for ${hypervisor} has no mode`, 'Leave out --mode.');
  if (flavour === 'custom' && !cmdline) refuse('needs a command line', 'Give its template with --cmdline.');
  for (const [template, name = ''] of (cmdline ?? '').matchAll(/\$\(EDGETIDE_(\w*)\)/g)) {
    if (!TEMPLATE_NAMES.includes(name))
      refuse(`cannot fill in ${template}`, `Use one of ${TEMPLATE_NAMES.join(', ')} after EDGETIDE_.`);
  }
  if (parts.includes('initrd') && (hypervisor === 'hvt' || hypervisor === 'spt'))
    refuse(`for ${hypervisor} cannot load an initrd`, 'Leave it out of the image.');
  for (const part of needs) if (!parts.includes(part)) refuse(`needs a ${part} file`, `Give it with --${part}.`);
  for (const part of parts) {
    if (!needs.includes(part) && !allows.includes(part)) refuse(`takes no ${part} file`, `Leave out --${part}.`);
  }
}
