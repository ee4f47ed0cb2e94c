import { closeSync, openSync, readSync } from 'node:fs';
import { codeOf, EdgetideError, messageOf } from '../model/errors.ts';

// Both stop one byte past `limit`, so that the caller can refuse an endless input without waiting for its end.

export function readFileUpTo(path: string, limit: number): Buffer {
  const bytes = Buffer.alloc(limit + 1);
  let descriptor: number | undefined;
  try {
    descriptor = openSync(path, 'r');
    let length = 0;
    for (let read = 1; read > 0 && length <= limit; length += read) read = readSync(descriptor, bytes.subarray(length));
    return bytes.subarray(0, length);
  } catch (error) {
    const cause = codeOf(error) === 'ENOENT' ? 'there is no such file' : messageOf(error);
    throw new EdgetideError('invalid', `Cannot read ${path}: ${cause}.`, 'Check the path.');
  } finally {
    if (descriptor !== undefined) closeSync(descriptor);
  }
}

export async function readUpTo(input: AsyncIterable<Buffer>, limit: number): Promise<Buffer> {
  const chunks: Buffer[] = [];
  let length = 0;
  for await (const chunk of input) {
    chunks.push(chunk);
    length += chunk.length;
    if (length > limit) break;
  }
  return Buffer.concat(chunks, Math.min(length, limit + 1));
}
