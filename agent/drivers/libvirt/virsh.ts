// libvirt is driven through `virsh`, because no maintained Node.js binding can start a domain paused.

import { EdgetideError, messageOf } from '../../../lib/model/errors.ts';
import { ociArchitecture } from '../../../lib/model/image.ts';
import { LIMIT_MS, runProgram } from '../../system/program.ts';

export type Hypervisor = 'xen' | 'qemu';

const LIBVIRT_PACKAGES: Record<Hypervisor, string> = {
  xen: 'libvirt-daemon-system and libvirt-daemon-driver-xen',
  qemu: 'libvirt-daemon-system and qemu-system',
};

export interface Connection {
  hypervisor: Hypervisor;
  virsh: Virsh;
  /** libvirt's name: `qemu` is emulation. */
  domainType: 'xen' | 'kvm' | 'qemu';
  /** As the kernel names it, and as OCI does. */
  machine: string;
  architecture: string;
  /** The path of libvirt's QEMU. */
  emulator?: string;
  hasSelinux: boolean;
  /** For the offer: why guests run worse than they should. */
  warning?: string;
}

export async function connectToLibvirt(hypervisor: Hypervisor, uri: string): Promise<Connection> {
  const virsh = new Virsh(uri);
  const capabilities = await virsh.run('capabilities').catch((error: unknown) => {
    if (error instanceof EdgetideError) throw error;
    const remedy = `Install ${LIBVIRT_PACKAGES[hypervisor]}, start libvirtd, and run the agent as root.`;
    throw new EdgetideError('unavailable', `libvirt does not answer at ${uri}: ${messageOf(error)}.`, remedy);
  });
  const machine = /<arch>(\w+)<\/arch>/.exec(capabilities)?.[1] ?? '';
  const native = capabilities.split('<guest>').filter((guest) => guest.includes(`<arch name='${machine}'>`));
  const domainType = (hypervisor === 'xen' ? (['xen'] as const) : (['kvm', 'qemu'] as const)).find((type) =>
    native.some((guest) => guest.includes(`<domain type='${type}'`)),
  );
  if (!domainType) {
    const problem = `libvirt at ${uri} cannot run ${hypervisor} guests for ${machine}.`;
    throw new EdgetideError('unavailable', problem, `Install ${LIBVIRT_PACKAGES[hypervisor]}, and restart libvirtd.`);
  }
  const emulator = /<emulator>([^<]+)<\/emulator>/.exec(native.join(''))?.[1];
  const hasSelinux = capabilities.includes('<model>selinux</model>');
  return { hypervisor, virsh, domainType, machine, architecture: ociArchitecture(machine), emulator, hasSelinux };
}

/** Returns text such as "libvirt 9.0.0, Xen 4.17.0". It is only shown to users, so a failure is ignored. */
export async function libvirtVersion(virsh: Virsh): Promise<string | undefined> {
  const output = await virsh.run('version').catch(() => '');
  const parts = [...output.matchAll(/^(?:Using library|Running hypervisor): (.+)$/gm)];
  return parts.map(([, part]) => part).join(', ') || undefined;
}

const NO_SUCH_DOMAIN = /failed to get domain '[^']*'$|Domain not found|domain is not running/;

/** Runs `virsh` against one libvirt URI. */
export class Virsh {
  readonly uri: string;

  constructor(uri: string) {
    this.uri = uri;
  }

  run(...args: string[]): Promise<string> {
    const isLengthy = args[0] === 'create' || args[0] === 'destroy';
    return runProgram('virsh', ['--quiet', '--connect', this.uri, ...args], LIMIT_MS[isLengthy ? 'lengthy' : 'usual']);
  }

  /** Like `run`, but returns undefined if the domain has gone, as a transient one may at any moment. */
  ifPresent(...args: string[]): Promise<string | undefined> {
    return this.run(...args).catch((error) =>
      NO_SUCH_DOMAIN.test(messageOf(error)) ? undefined : Promise.reject(error),
    );
  }

  /** The names of the domains that run or are paused, whoever made them. */
  async names(...filter: '--state-paused'[]): Promise<Set<string>> {
    return new Set((await this.run('list', '--name', ...filter)).split('\n').map((name) => name.trim()));
  }
}

/** Returns the number after a label in virsh's output, such as "Used memory:" or "rx_bytes". */
export function figureAfter(label: string, output: string): number | undefined {
  const at = output.indexOf(label);
  const figure = at < 0 ? Number.NaN : parseFloat(output.slice(at + label.length));
  return Number.isNaN(figure) ? undefined : figure;
}
