import { z } from 'zod';
import { matching } from './fields.ts';

export const FLAVOURS = ['clickos', 'minicache', 'rumprun', 'mirageos', 'unikraft', 'osv', 'linux', 'custom'] as const;
export type FlavourName = (typeof FLAVOURS)[number];

/** What a kernel is built for. `hvt` and `spt` are the tenders of Solo5. */
export const HYPERVISORS = ['xen', 'qemu', 'hvt', 'spt'] as const;
export type Hypervisor = (typeof HYPERVISORS)[number];

export const IMAGE_PARTS = ['kernel', 'initrd', 'disk', 'click'] as const;
export type ImagePart = (typeof IMAGE_PARTS)[number];

const ARCHITECTURES: readonly string[] = ['amd64', 'arm64', 'arm', '386', 'riscv64', 'ppc64le', 's390x'];

/** What a published Unikraft kernel says of itself. Where a field is absent, Unikraft's usual is assumed. */
const unikraftKernelSchema = z.object({
  /** It is older than 0.16.1, and names its parameters differently. */
  hasOldParameters: z.boolean().optional(),
  takesAddress: z.boolean().optional(),
  takesFiles: z.boolean().optional(),
  /** How many variables it takes from its command line. */
  variables: z.int().nonnegative().optional(),
  /** It extracts its embedded root only if its command line mounts nothing. */
  embeddedRootIsFallback: z.boolean().optional(),
});
export type UnikraftKernel = z.output<typeof unikraftKernelSchema>;

const imageText = z.string().max(2048);

/**
 * What a unikernel image says of itself. It is the config blob of Edgetide's own format, whose media type carries the
 * version. Published images are read into the same form.
 */
export const unikernelConfigSchema = z.object({
  flavour: z.enum(FLAVOURS, `must be one of ${FLAVOURS.join(', ')}`),
  hypervisor: z.enum(HYPERVISORS, `must be one of ${HYPERVISORS.join(', ')}`),
  /** As OCI names it: amd64, arm64. */
  architecture: z.enum(ARCHITECTURES, `must be one of ${ARCHITECTURES.join(', ')}`),
  /** How Xen runs it; the flavour has a default. */
  mode: z.enum(['pv', 'pvh'], 'must be pv or pvh').optional(),
  /** The image's own arguments; for the custom flavour, the whole command line. `$(NAME)` is filled in. */
  cmdline: matching(/^[ -~]{0,2048}$/, 'must be at most 2048 printable ASCII characters').optional(),
  /** In bytes, for a build that sets none; the flavour has a default. */
  memory: z.int().positive().optional(),
  /** A published image's arguments and variables, for a build that does not set its own. */
  command: z.array(imageText).max(128).optional(),
  env: z
    .record(imageText, imageText)
    .refine((env) => Object.keys(env).length <= 128)
    .optional(),
  /** Where Rumprun mounts the disk. */
  mountPoint: matching(/^[\w./-]{1,64}$/, 'must be a path').optional(),
  unikraft: unikraftKernelSchema.optional(),
});
export type UnikernelConfig = z.output<typeof unikernelConfigSchema>;

export const resolvedImageSchema = z.object({
  reference: z.string().describe('By digest, of the index if there is one'),
  kind: z.enum(['container', 'unikernel']),
  platforms: z.array(
    z.object({ architecture: z.string(), size: z.number(), unikernel: unikernelConfigSchema.optional() }),
  ),
});
export type ResolvedImage = z.output<typeof resolvedImageSchema>;

/** In bytes. Docker's total grows as it learns the size of each layer. */
export const pullProgressSchema = z.object({ done: z.number(), total: z.number() });
export type PullProgress = z.output<typeof pullProgressSchema>;

/** How to reach one registry. With no entry, it is TLS with the system's authorities and no login. */
export const registryAccessSchema = z.strictObject(
  {
    username: z.string('must be text').max(256).optional(),
    password: z.string('must be text').max(16_384).optional(),
    plainHttp: z.boolean('must be true or false').optional(),
    /** An extra certificate authority, in PEM. */
    ca: z.string('must be text').max(65_536).optional(),
  },
  'must be a map',
);
export type RegistryAccess = z.output<typeof registryAccessSchema>;

const OCI_ARCHITECTURES = new Map([
  ['x86_64', 'amd64'],
  ['aarch64', 'arm64'],
  ['armv6l', 'arm'],
  ['armv7l', 'arm'],
  ['i686', '386'],
]);

/** OCI's name for what `uname -m` prints. */
export function ociArchitecture(machine: string): string {
  return OCI_ARCHITECTURES.get(machine) ?? machine;
}
