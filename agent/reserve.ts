import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { crc32 } from 'node:zlib';
import type { Row } from './store-file.ts';

const RESERVE_BYTES = 2 ** 20;
const FORMAT = 'reserve/1';

/** The changes that neither of the store's files could take. A row with no value has been deleted. */
export interface Unstored {
  rows: [...Row, value?: unknown][];
  gone: string[];
}

/** The reserve is a file that is given its size ahead of time and overwritten in place, which a full disk allows. */
export function writeReserve(path: string, unstored: Unstored): void {
  const json = JSON.stringify(unstored);
  const text = `${FORMAT} ${crc32(json)}\n${json}\n`;
  // More would be cut short, and spoil the earlier changes too.
  if (Buffer.byteLength(text) <= RESERVE_BYTES) overwrite(path, text);
}

/** Returns whether it now has its whole size. */
export function emptyReserve(path: string): boolean {
  return overwrite(path, Buffer.alloc(RESERVE_BYTES));
}

/** Undefined if it is empty, missing or half written. */
export function readReserve(path: string): Unstored | undefined {
  try {
    const [head, json = ''] = readFileSync(path, 'utf8').split('\n', 2);
    return head === `${FORMAT} ${crc32(json)}` ? JSON.parse(json) : undefined;
  } catch {
    return undefined;
  }
}

function overwrite(path: string, data: string | Buffer): boolean {
  try {
    // Truncating the file would give its space away.
    writeFileSync(path, data, { flag: existsSync(path) ? 'r+' : 'w', mode: 0o600 });
    return true;
  } catch {
    // The store works from memory all the same, and its own files' faults tell the owner of the disk.
    return false;
  }
}
