// The layouts in which others publish unikernels: kraftkit's packages, and urunc's container images. Both keep the
// kernel in a tar layer, and describe it in their own words, which become a UnikernelConfig here.

import { z } from 'zod';
import { EdgetideError } from '../lib/model/errors.ts';
import {
  type ImagePart,
  ociArchitecture,
  type UnikernelConfig,
  type UnikraftKernel,
  unikernelConfigSchema,
} from '../lib/model/image.ts';
import { type Descriptor, type Manifest, parseDocument, platformSchema, totalSize } from './manifest.ts';

const words = z.array(z.string()).nullish();

/** An OCI image's config, as far as a unikernel needs it. */
export const imageConfigSchema = platformSchema.extend({
  'os.version': z.string().nullish(),
  'os.features': words,
  config: z
    .object({ Entrypoint: words, Cmd: words, Env: words, Labels: z.record(z.string(), z.string()).nullish() })
    .nullish()
    // Docker runs some containers whose config is not as OCI has it.
    .catch(undefined),
});
export type ImageConfig = z.output<typeof imageConfigSchema>;

/** A unikernel whose files are inside tar layers. */
export interface PackedUnikernel {
  config: UnikernelConfig;
  /** The lowest first. */
  layers: Descriptor[];
  paths: Partial<Record<ImagePart, string>>;
  /** The parts that the image may lack, or hold as an empty file. */
  optional: readonly ImagePart[];
}

/** The image is sound, but Edgetide cannot boot it. */
export class UnsupportedImage extends EdgetideError {}

const MIB = 2 ** 20;
const LEAST_MEMORY = 256 * MIB;

/**
 * Neither layout states a memory. Most images hold their root file system twice, packed and extracted, and a larger
 * program also wants a larger heap, so the memory grows with the image.
 */
export function memoryFor(imageBytes: number): number {
  return Math.max(LEAST_MEMORY, 2 ** Math.ceil(Math.log2(128 * MIB + 4 * imageBytes)));
}

function envOf({ config }: ImageConfig): UnikernelConfig['env'] {
  const entries = (config?.Env ?? []).flatMap((entry) => {
    const [, name, value] = /^([A-Za-z_][\w.]*)=(.*)$/s.exec(entry) ?? [];
    return name === undefined ? [] : [[name, value]];
  });
  return entries.length > 0 ? Object.fromEntries(entries) : undefined;
}

function checked(config: Record<string, unknown>, image: string): UnikernelConfig {
  return parseDocument(unikernelConfigSchema, Buffer.from(JSON.stringify(config)), `The config of ${image}`);
}

/** `features` are the lines of the kernel's configuration. A package that was made without them is trusted to work. */
function unikraftKernel(version: string, features: readonly string[]): UnikraftKernel | undefined {
  const [major, minor, patch] = (/^v?(\d+)\.(\d+)\.(\d+)/.exec(version) ?? []).slice(1).map(Number);
  const hasOldParameters = major === 0 && (Number(minor) < 16 || (minor === 16 && patch === 0));
  if (features.length === 0) return hasOldParameters ? { hasOldParameters, takesFiles: false } : undefined;
  const has = (line: RegExp): boolean => features.some((feature) => line.test(feature));
  const stated = features.map((line) => /^CONFIG_LIBPOSIX_ENVIRON_LIBPARAM_MAXCOUNT="?(\d+)/.exec(line)?.[1]);
  const count = stated.find((each) => each !== undefined);
  // The VFS that replaced vfscore cannot mount a root as it extracts, so the kernel must have one built in.
  const extractsOverRoot =
    has(/^CONFIG_LIBVFSCORE_(AUTOMOUNT_UP|FSTAB)=y/) ||
    (has(/^CONFIG_LIBPOSIX_VFS_FSTAB_USER=y/) && has(/^CONFIG_LIBPOSIX_VFS_FSTAB_BUILTIN=y/));
  return {
    hasOldParameters,
    takesAddress: has(hasOldParameters ? /^CONFIG_LIBUKLIBPARAM=y/ : /^CONFIG_LIBUKNETDEV_EINFO_LIBPARAM=y/),
    takesFiles: !hasOldParameters && has(/^CONFIG_LIBUKCPIO=y/) && extractsOverRoot,
    variables: has(/^CONFIG_LIBPOSIX_ENVIRON_LIBPARAM=y/) ? Number(count) || undefined : 0,
    embeddedRootIsFallback:
      has(/_AUTOMOUNT_FB(_EINITRD=y|0_DEV(_ARG)?="?embedded)/) &&
      !has(/_AUTOMOUNT_CI(_EINITRD=y|\d_DEV_ARG="?embedded)/),
  };
}

/** The systems for which kraftkit packs, with `fc` for Firecracker. */
export const KRAFT_SYSTEMS: readonly string[] = ['qemu', 'xen', 'fc'];

export function refuseFirecracker(image: string): never {
  const remedy = 'Name a tag that was built for QEMU, Xen or Solo5.';
  throw new UnsupportedImage(
    'invalid',
    `${image} is a unikernel for Firecracker, which Edgetide does not run.`,
    remedy,
  );
}

/** Reads what `kraft pkg` made. */
export function kraftPackage({ layers }: Manifest, described: ImageConfig, image: string): PackedUnikernel {
  if (described.os === 'fc') refuseFirecracker(image);
  const holds = ({ annotations }: Descriptor, part: string): boolean =>
    annotations?.[`org.unikraft.kernel.${part}`] !== undefined;
  // A layer with no such annotation is the kernel with debugging symbols, which is large and never booted.
  const needed = layers.some((layer) => holds(layer, 'image'))
    ? layers.filter((layer) => holds(layer, 'image') || holds(layer, 'initrd'))
    : layers;
  const config = {
    flavour: 'unikraft',
    hypervisor: described.os,
    architecture: ociArchitecture(described.architecture),
    memory: memoryFor(totalSize(needed)),
    command: described.config?.Cmd ?? undefined,
    env: envOf(described),
    unikraft: unikraftKernel(described['os.version'] ?? '', described['os.features'] ?? []),
  };
  const paths = { kernel: '/unikraft/bin/kernel', initrd: '/unikraft/bin/initrd' };
  return { config: checked(config, image), layers: needed, paths, optional: ['initrd'] };
}

const URUNC_PREFIX = 'com.urunc.unikernel.';
const URUNC_FLAVOURS = new Map([
  ['unikraft', 'unikraft'],
  ['mirage', 'mirageos'],
  ['rumprun', 'rumprun'],
]);
const URUNC_HYPERVISORS = ['qemu', 'hvt', 'spt', 'firecracker'];

/** urunc's settings, each by its name after the prefix. */
export type UruncSettings = Map<string, string>;

/**
 * Reads urunc's settings from annotations, labels or /urunc.json. Returns undefined if they are not there. Tools write
 * the values plain, in base64, or in base64 after `b64:`. A plain value can look like base64, so the hypervisor's
 * name, of which there are few, shows how all of them are written.
 */
export function uruncSettings(source: Record<string, string> | null | undefined): UruncSettings | undefined {
  const decoded = (value: string): string => Buffer.from(value, 'base64').toString();
  const hypervisor = source?.[`${URUNC_PREFIX}hypervisor`];
  if (!source || !hypervisor) return undefined;
  const isBase64 = URUNC_HYPERVISORS.includes(decoded(hypervisor));
  const entries = Object.entries(source)
    .filter(([key]) => key.startsWith(URUNC_PREFIX))
    .map(([key, value]): [string, string] => {
      const text = value.startsWith('b64:') ? decoded(value.slice(4)) : isBase64 ? decoded(value) : value;
      return [key.slice(URUNC_PREFIX.length), text];
    });
  return new Map(entries.filter(([, value]) => value !== ''));
}

/** The arguments are the container's own, or else those in the settings. */
function uruncArguments(
  flavour: string,
  { config }: ImageConfig,
  settings: UruncSettings,
): Pick<UnikernelConfig, 'command' | 'cmdline'> {
  const command = [...(config?.Entrypoint ?? []), ...(config?.Cmd ?? [])];
  const cmdline = settings.get('cmdline')?.trim();
  // urunc takes a Unikraft guest's first word as the program's name, not as an argument.
  if (flavour !== 'unikraft') return command.length > 0 ? { command } : { cmdline };
  return command.length > 0 ? { command: command.slice(1) } : { cmdline: cmdline?.replace(/^\S+\s*/, '') };
}

export function uruncImage(
  { layers }: Manifest,
  described: ImageConfig,
  settings: UruncSettings,
  image: string,
): PackedUnikernel {
  const refuse = (problem: string, remedy: string): never => {
    throw new UnsupportedImage('invalid', `The urunc image ${image} ${problem}.`, remedy);
  };
  const underUrunc = 'or run it under urunc itself, with `runtime: docker` and `ociRuntime`';
  const [hypervisor, kernel, initrd, disk] = ['hypervisor', 'binary', 'initrd', 'block'].map((key) =>
    settings.get(key),
  );
  const flavour =
    URUNC_FLAVOURS.get(settings.get('unikernelType') ?? '') ??
    refuse('is not of MirageOS, Rumprun or Unikraft', `Choose one that is, ${underUrunc}.`);
  if (hypervisor === 'firecracker') refuseFirecracker(image);
  if (!kernel) refuse('does not name its kernel', `Build it again with ${URUNC_PREFIX}binary.`);
  const wantsRoot = /^(true|t|1)$/i.test(settings.get('mountRootfs') ?? settings.get('useDMBlock') ?? '');
  if (wantsRoot && !initrd && !disk) {
    const remedy = `Choose one that brings an initrd or a disk, often named -block, ${underUrunc}.`;
    refuse('needs the container’s own file system as its disk', remedy);
  }
  const config = {
    flavour,
    hypervisor,
    architecture: ociArchitecture(described.architecture),
    memory: memoryFor(totalSize(layers)),
    ...uruncArguments(flavour, described, settings),
    env: envOf(described),
    mountPoint: disk && settings.get('blkMntPoint'),
    unikraft: flavour === 'unikraft' ? unikraftKernel(settings.get('unikernelVersion') ?? '', []) : undefined,
  };
  const paths = { kernel, ...(initrd && { initrd }), ...(disk && { disk }) };
  return { config: checked(config, image), layers, paths, optional: [] };
}
