// Adds an instance's files to its initrd, which is a cpio archive in the "newc" format.

import { closeSync, constants, fstatSync, ftruncateSync, openSync, readSync, writeFileSync } from 'node:fs';
import { posix } from 'node:path';
import { EdgetideError } from '../../lib/model/errors.ts';
import type { PlacedFile } from '../configuration.ts';

const TRAILER = 'TRAILER!!!';
const MAGIC = '070701';
// The magic, or that of the variant with checksums, and 13 fields of eight hexadecimal digits.
const HEADER = /^07070[12][0-9a-f]{104}/i;
const HEADER_BYTES = 110;
const FIELD = { fileSize: 6, nameSize: 11 };

function aligned(bytes: number): number {
  return Math.ceil(bytes / 4) * 4;
}

function padded(bytes: Buffer): Buffer {
  return Buffer.concat([bytes], aligned(bytes.length));
}

function entry(name: string, mode: number, seconds: number, content: Buffer = Buffer.alloc(0)): Buffer {
  // The inode, mode, user, group, links, time, size, four device numbers, the name's size and the checksum.
  const fields = [0, mode, 0, 0, 1, seconds, content.length, 0, 0, 0, 0, Buffer.byteLength(name) + 1, 0];
  const header = MAGIC + fields.map((field) => field.toString(16).padStart(8, '0')).join('');
  return Buffer.concat([padded(Buffer.from(`${header}${name}\0`)), padded(content)]);
}

function foldersAbove(path: string): string[] {
  const folder = posix.dirname(path);
  return folder === '/' ? [] : [...foldersAbove(folder), folder];
}

function archiveOf(files: readonly PlacedFile[], seconds: number): Buffer {
  const folders = new Set(files.flatMap(({ path }) => foldersAbove(path)));
  return Buffer.concat([
    ...[...folders].map((path) => entry(path.slice(1), constants.S_IFDIR | 0o755, seconds)),
    ...files.map(({ path, mode, content }) => entry(path.slice(1), constants.S_IFREG | mode, seconds, content)),
    entry(TRAILER, 0, 0),
  ]);
}

/** Returns the offset of the archive's first trailer, where a guest stops reading. */
function trailerOffset(file: number): number {
  const buffer = Buffer.alloc(HEADER_BYTES + TRAILER.length + 1);
  for (let at = 0; ; ) {
    const text = buffer.toString('latin1', 0, readSync(file, buffer, 0, buffer.length, at));
    if (!HEADER.test(text)) {
      const problem = 'The image’s initrd is not a whole, uncompressed cpio archive, so no files can be added to it.';
      throw new EdgetideError('invalid', problem, 'Pack it with `cpio -H newc`, or put the files in the image.');
    }
    if (text.slice(HEADER_BYTES) === `${TRAILER}\0`) return at;
    const field = (index: number): number => parseInt(text.slice(MAGIC.length + 8 * index).slice(0, 8), 16);
    at += aligned(HEADER_BYTES + field(FIELD.nameSize)) + aligned(field(FIELD.fileSize));
  }
}

/**
 * Puts the files last in the archive at `path`, so that they replace any of the same names. It makes the archive if
 * there is none. The files are dated `now`, since a web server tells a changed page from a cached one by its date.
 */
export function addToInitrd(path: string, files: readonly PlacedFile[], now: number): void {
  // The files may be secrets.
  const file = openSync(path, 'a+', 0o600);
  try {
    if (fstatSync(file).size > 0) ftruncateSync(file, trailerOffset(file));
    writeFileSync(file, archiveOf(files, Math.floor(now / 1000)));
  } finally {
    closeSync(file);
  }
}
