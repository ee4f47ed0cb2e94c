// A hypervisor may start a kernel that was built for another, and then hang without a word. Its headers tell beforehand.

import { constants, type FileHandle, open } from 'node:fs/promises';
import { createGunzip } from 'node:zlib';
import { EdgetideError } from '../lib/model/errors.ts';
import { FLAVOUR_RULES, modeOf } from '../lib/model/flavour-rules.ts';
import type { Hypervisor, UnikernelConfig } from '../lib/model/image.ts';
import { type Elf, type ReadAt, readElf, textAt } from './elf.ts';

type KernelTarget = 'xen-pv' | 'xen-pvh' | 'qemu' | 'hvt' | 'spt' | 'muen' | 'genode';

interface Solo5Device {
  name: string;
  type: 'net' | 'block';
}

export interface Kernel {
  /** All that could boot it. Empty if the headers do not say. */
  targets: KernelTarget[];
  /** As OCI names it, if the headers say. */
  architecture?: string;
  gzipped?: boolean;
  solo5?: { abiVersion: number; devices: Solo5Device[] };
}

type Platform = Pick<UnikernelConfig, 'flavour' | 'hypervisor' | 'architecture' | 'mode'>;

const TARGETS: Record<KernelTarget, { name: string; hypervisor?: Hypervisor; mode?: Platform['mode'] }> = {
  'xen-pv': { name: 'Xen PV', hypervisor: 'xen', mode: 'pv' },
  'xen-pvh': { name: 'Xen PVH', hypervisor: 'xen', mode: 'pvh' },
  qemu: { name: 'QEMU', hypervisor: 'qemu' },
  hvt: { name: 'solo5-hvt', hypervisor: 'hvt' },
  spt: { name: 'solo5-spt', hypervisor: 'spt' },
  muen: { name: 'Muen' },
  genode: { name: 'Genode' },
};
const XEN_OR_QEMU: KernelTarget[] = ['xen-pv', 'xen-pvh', 'qemu'];

const SIGNATURES: [offset: number, hex: string, kernel: Kernel][] = [
  [0x202, '48647253', { targets: XEN_OR_QEMU, architecture: 'amd64' }], // bzImage
  [0x38, '41524d64', { targets: XEN_OR_QEMU, architecture: 'arm64' }], // ARM64 Image
  [0x24, '18286f01', { targets: XEN_OR_QEMU, architecture: 'arm' }], // ARM zImage
  [4, '7a696d67', { targets: [] }], // Linux's compressed EFI image
  [0, '27051956', { targets: [] }], // U-Boot's uImage
];

// A 32-bit x86 ELF counts as amd64, since multiboot has 64-bit kernels, such as Unikraft's, pose as one.
const ELF_MACHINES: Record<number, string> = {
  3: 'amd64',
  21: 'ppc64le',
  40: 'arm',
  62: 'amd64',
  183: 'arm64',
  243: 'riscv64',
};
const MAY_ALSO_RUN_ON: Record<string, string> = { amd64: '386', arm: 'arm64' };

const MULTIBOOT_MAGIC = 0x1badb002;
const MULTIBOOT_WITHIN = 8192;
const UNPACKED_BYTES = 16 * 2 ** 20;
const XEN_NOTES = { guestOs: 6, loader: 8, pvhEntry: 18 };
const SOLO5_NOTES = { abi: 0x31494241, manifest: 0x3154464d };
/** By their numbers in the ABI note and the manifest, which start at 1. */
const SOLO5_TARGETS: KernelTarget[] = ['hvt', 'spt', 'qemu', 'muen', 'genode', 'xen-pvh'];
const SOLO5_DEVICES: Solo5Device['type'][] = ['block', 'net'];
/** The entries follow four bytes of padding, the version and their count. Each has a name, and then a type. */
const MANIFEST = { entriesAt: 12, entryBytes: 104, nameBytes: 68 };

function hasBytes(head: Buffer, offset: number, hex: string): boolean {
  return head.toString('hex', offset, offset + hex.length / 2) === hex;
}

function isMultiboot(head: Buffer): boolean {
  for (let at = 0; at + 12 <= head.length; at += 4) {
    if (head.readUInt32LE(at) !== MULTIBOOT_MAGIC) continue;
    if ((MULTIBOOT_MAGIC + head.readUInt32LE(at + 4) + head.readUInt32LE(at + 8)) % 2 ** 32 === 0) return true;
  }
  return false;
}

function solo5Devices(manifest: Buffer = Buffer.alloc(0)): Solo5Device[] {
  const { entriesAt, entryBytes, nameBytes } = MANIFEST;
  const devices: Solo5Device[] = [];
  for (let at = entriesAt; at + entryBytes <= manifest.length; at += entryBytes) {
    const type = SOLO5_DEVICES[manifest.readUInt32LE(at + nameBytes) - 1];
    if (type) devices.push({ name: textAt(manifest, at, nameBytes), type });
  }
  return devices;
}

function elfKernel({ machine, notes, sections, isWhole }: Elf, multiboot: boolean): Kernel {
  const architecture = ELF_MACHINES[machine];
  const note = (owner: string, type: number): Buffer | undefined =>
    notes.find((note) => note.owner === owner && note.type === type)?.content;

  // Solo5's own word comes first: its kernel for Xen has a multiboot header too, but finds no devices on QEMU.
  const abi = note('Solo5', SOLO5_NOTES.abi);
  if (abi && abi.length >= 8) {
    const target = SOLO5_TARGETS[abi.readUInt32LE(0) - 1];
    const solo5 = { abiVersion: abi.readUInt32LE(4), devices: solo5Devices(note('Solo5', SOLO5_NOTES.manifest)) };
    return { targets: target ? [target] : [], architecture, solo5 };
  }
  // Only on x86 do the loaders insist on notes.
  if (architecture !== 'amd64' || !isWhole) return { targets: [], architecture };
  const targets: KernelTarget[] = [];
  const hasPvhEntry = note('Xen', XEN_NOTES.pvhEntry) !== undefined;
  if (note('Xen', XEN_NOTES.loader) || note('Xen', XEN_NOTES.guestOs) || sections.includes('__xen_guest')) {
    targets.push('xen-pv');
  }
  if (hasPvhEntry) targets.push('xen-pvh');
  if (hasPvhEntry || multiboot) targets.push('qemu');
  return { targets, architecture };
}

async function parseKernel(read: ReadAt): Promise<Kernel | undefined> {
  const head = await read(0, MULTIBOOT_WITHIN);
  if (hasBytes(head, 0, '7f454c46')) {
    const elf = await readElf(read);
    return elf ? elfKernel(elf, isMultiboot(head)) : { targets: [] };
  }
  const signed = SIGNATURES.find(([offset, hex]) => hasBytes(head, offset, hex))?.[2];
  return signed ?? (isMultiboot(head) ? { targets: ['qemu'], architecture: 'amd64' } : undefined);
}

/** Returns the start of what a gzip file holds, up to any damage. */
async function unpackStart(file: FileHandle): Promise<Buffer> {
  const chunks: Buffer[] = [];
  let size = 0;
  const gunzip = createGunzip({ chunkSize: 2 ** 18 });
  const packed = file.createReadStream({ start: 0, end: UNPACKED_BYTES, autoClose: false });
  packed.on('error', (error) => gunzip.destroy(error)).pipe(gunzip);
  try {
    for await (const chunk of gunzip) {
      chunks.push(chunk);
      size += chunk.length;
      if (size >= UNPACKED_BYTES) break;
    }
  } catch {
    // What came before the damage may still hold the headers.
  }
  return Buffer.concat(chunks);
}

/** Returns what a kernel's headers say, or undefined if the file has the headers of no kernel. */
export async function readKernel(path: string): Promise<Kernel | undefined> {
  // Without O_NONBLOCK, opening a named pipe would wait for ever.
  const file = await open(path, constants.O_RDONLY | constants.O_NONBLOCK);
  const read: ReadAt = async (offset, length) => {
    const { buffer, bytesRead } = await file.read(Buffer.alloc(length), 0, length, offset);
    return buffer.subarray(0, bytesRead);
  };
  try {
    if (!hasBytes(await read(0, 2), 0, '1f8b')) return await parseKernel(read);
    const start = await unpackStart(file);
    const inner = await parseKernel(async (offset, length) => start.subarray(offset, offset + length));
    return { targets: [], ...inner, gzipped: true };
  } finally {
    await file.close();
  }
}

function targetOf(platform: Platform): KernelTarget {
  return platform.hypervisor === 'xen' ? `xen-${modeOf(platform)}` : platform.hypervisor;
}

function fitsTarget({ targets }: Kernel, platform: Platform): boolean {
  return targets.length === 0 || targets.includes(targetOf(platform));
}

function fitsArchitecture({ architecture }: Kernel, wanted: string): boolean {
  return !architecture || architecture === wanted || MAY_ALSO_RUN_ON[architecture] === wanted;
}

/** The kernel's targets on which the flavour runs. */
function usableTargets({ targets }: Kernel, { flavour }: Platform): (typeof TARGETS)[KernelTarget][] {
  const { hypervisors } = FLAVOUR_RULES[flavour];
  return targets
    .map((target) => TARGETS[target])
    .filter(({ hypervisor }) => hypervisor && hypervisors.includes(hypervisor));
}

/** Fills in what `given` leaves out: with its default where the kernel could boot so, or else from the headers. */
export function platformFor(
  kernel: Kernel | undefined,
  given: Partial<Platform> & Pick<Platform, 'flavour'>,
  defaultArchitecture: string,
): Platform {
  const { flavour, mode, hypervisor = FLAVOUR_RULES[flavour].hypervisors[0] ?? 'xen' } = given;
  const platform = { flavour, hypervisor, mode, architecture: given.architecture ?? defaultArchitecture };
  if (!kernel) return platform;
  if (!given.architecture && kernel.architecture && !fitsArchitecture(kernel, defaultArchitecture)) {
    platform.architecture = kernel.architecture;
  }
  if (mode || fitsTarget(kernel, platform)) return platform;
  const found = usableTargets(kernel, platform).find((target) => !given.hypervisor || target.hypervisor === hypervisor);
  return found?.hypervisor ? { ...platform, hypervisor: found.hypervisor, mode: found.mode } : platform;
}

/** Throws if the kernel surely cannot boot on that platform. */
export function checkPlatform(kernel: Kernel, platform: Platform): void {
  const refuse = (problem: string, remedy: string): never => {
    throw new EdgetideError('invalid', `The image’s kernel is ${problem}.`, remedy);
  };
  const wanted = TARGETS[targetOf(platform)].name;
  const flags: string[] = [];
  let [actual, asked] = [kernel.architecture, platform.architecture];
  const isForeign = !fitsArchitecture(kernel, platform.architecture);
  if (!fitsTarget(kernel, platform)) {
    const names = kernel.targets.map((target) => TARGETS[target].name).join(' or ');
    [actual, asked] = isForeign ? [`${names} on ${actual}`, `${wanted} on ${asked}`] : [names, wanted];
    const [usable] = usableTargets(kernel, platform);
    if (!usable) refuse(`for ${actual}, where no ${platform.flavour} image runs`, `Build it for ${asked}.`);
    flags.push(`--hypervisor ${usable?.hypervisor}`, ...(usable?.mode ? [`--mode ${usable.mode}`] : []));
  }
  if (isForeign) flags.push(`--arch ${kernel.architecture}`);
  if (flags.length > 0)
    refuse(`for ${actual}, not ${asked}`, `Push it with \`${flags.join(' ')}\`, or build it for ${asked}.`);

  const unpacks =
    platform.hypervisor === 'xen' || (platform.hypervisor === 'qemu' && platform.architecture !== 'amd64');
  if (kernel.gzipped && !unpacks)
    refuse(`compressed, and ${wanted} does not unpack it`, 'Run `gunzip` on it, and push that.');
}

/** Returns the kernel's headers. Throws if the file is no kernel, or surely cannot boot on that platform. */
export async function checkKernel(path: string, platform: Platform): Promise<Kernel> {
  const kernel = await readKernel(path);
  if (!kernel) {
    const problem = 'The image’s kernel file is not a kernel: it is no ELF, bzImage, multiboot or ARM image.';
    throw new EdgetideError('invalid', problem, 'Push it again with the file that its build made for this hypervisor.');
  }
  checkPlatform(kernel, platform);
  return kernel;
}
