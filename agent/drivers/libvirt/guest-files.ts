import { chmod, constants, copyFile, open, readFile, stat } from 'node:fs/promises';
import { codeOf, EdgetideError } from '../../../lib/model/errors.ts';

const LARGEST_CLICK_BYTES = 128 * 1024;
const MULTIBOOT_WITHIN = 8192;

const KERNEL_SIGNATURES: [offset: number, hex: string][] = [
  [0, '7f454c46'], // ELF
  [0x202, '48647253'], // bzImage
  [0x38, '41524d64'], // ARM64 Image
  [0x24, '18286f01'], // ARM zImage
  [0, '1f8b'], // gzip, which Xen unpacks
];

async function readPart(path: string, offset: number, length: number): Promise<Buffer> {
  const file = await open(path);
  return (await file.read(Buffer.alloc(length), 0, length, offset).finally(() => file.close())).buffer;
}

/** A hypervisor may start any bytes as a kernel, and then hang without a word. */
export async function checkKernel(path: string): Promise<void> {
  const buffer = await readPart(path, 0, MULTIBOOT_WITHIN);
  const has = ([offset, hex]: [number, string]): boolean =>
    buffer.toString('hex', offset, offset + hex.length / 2) === hex;
  if (KERNEL_SIGNATURES.some(has) || buffer.includes('02b0ad1b', 0, 'hex')) return;
  const problem = 'The image’s kernel file is not a kernel: it is no ELF, bzImage, multiboot or ARM image.';
  throw new EdgetideError('invalid', problem, 'Push it again with the file that its build made for this hypervisor.');
}

export async function readClick(path: string): Promise<string> {
  if ((await stat(path)).size <= LARGEST_CLICK_BYTES) return readFile(path, 'utf8');
  throw new EdgetideError('invalid', `The Click configuration is over ${LARGEST_CLICK_BYTES} bytes.`, 'Shorten it.');
}

/** Shares blocks with the original where the file system can. */
export async function copyForInstance(from: string, to: string): Promise<void> {
  try {
    await copyFile(from, to, constants.COPYFILE_FICLONE);
    await chmod(to, 0o600);
  } catch (error) {
    if (codeOf(error) !== 'ENOSPC' && codeOf(error) !== 'EDQUOT') throw error;
    const remedy = 'Free some space, or move --image-dir to a larger disk.';
    throw new EdgetideError(
      'unavailable',
      'The host’s disk is full, so the instance cannot have its copy of the image.',
      remedy,
    );
  }
}

/** The text at `offset`, up to its NUL. */
export async function readFromDisk(path: string, offset: number): Promise<string> {
  return /^[ -~]*/.exec((await readPart(path, offset, 1024)).toString('latin1'))?.[0] ?? '';
}

export async function writeOnDisk(path: string, offset: number, text: string): Promise<void> {
  const file = await open(path, 'r+');
  await file.write(`${text}\0`, offset).finally(() => file.close());
}
