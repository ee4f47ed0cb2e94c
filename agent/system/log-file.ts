import { createReadStream } from 'node:fs';
import { stat, writeFile } from 'node:fs/promises';
import { buffer } from 'node:stream/consumers';
import { codeOf } from '../../lib/model/errors.ts';

const LARGEST_LOG_BYTES = 8 * 2 ** 20;
const LARGEST_TAIL_BYTES = 2 ** 20;

async function readEnd(path: string): Promise<Buffer> {
  const { size } = await stat(path);
  if (size === 0) return Buffer.alloc(0);
  return buffer(createReadStream(path, { start: Math.max(size - LARGEST_TAIL_BYTES, 0), end: size - 1 }));
}

/** Returns '' if there is no such file. */
export async function tailOfFile(path: string, lines: number): Promise<string> {
  const end = await readEnd(path).catch((error) => (codeOf(error) === 'ENOENT' ? '' : Promise.reject(error)));
  return String(end)
    .split(/(?<=\n)/)
    .slice(-lines)
    .join('');
}

/** Cuts a long log down to its end. It does so in place, since the writer keeps the file open for appending. */
export async function trimLog(path: string): Promise<void> {
  if ((await stat(path)).size > LARGEST_LOG_BYTES) await writeFile(path, await readEnd(path));
}
