import { open, stat, writeFile } from 'node:fs/promises';
import { codeOf } from '../../lib/model/errors.ts';

const LARGEST_LOG_BYTES = 8 * 2 ** 20;
const LARGEST_TAIL_BYTES = 2 ** 20;

async function readEnd(path: string): Promise<Buffer> {
  const file = await open(path);
  try {
    const { size } = await file.stat();
    const length = Math.min(size, LARGEST_TAIL_BYTES);
    const { buffer, bytesRead } = await file.read(Buffer.alloc(length), 0, length, size - length);
    return buffer.subarray(0, bytesRead);
  } finally {
    await file.close();
  }
}

export async function tailOfFile(path: string, lines: number): Promise<string> {
  try {
    const all = (await readEnd(path)).toString().split(/(?<=\n)/);
    return all.slice(-lines).join('');
  } catch (error) {
    if (codeOf(error) === 'ENOENT') return '';
    throw error;
  }
}

/** Cuts a long log down to its end, in place, since the writer keeps it open for appending. */
export async function trimLog(path: string): Promise<void> {
  if ((await stat(path)).size > LARGEST_LOG_BYTES) await writeFile(path, await readEnd(path));
}
