import { posix } from 'node:path';
import { promisify } from 'node:util';
import { gzip } from 'node:zlib';
import { Header, Pax } from 'tar';
import { digestOf } from '../../../repository/digest.ts';
import type { Layer } from '../../../repository/push-container.ts';

/** A folder, if it has no bytes. */
export interface Entry {
  /** Absolute. */
  path: string;
  bytes?: Buffer;
  mode?: number;
}

const BLOCK = 512;
/** Not 0, which some programs take for "unknown". */
const MODIFIED = new Date('2000-01-01T00:00:00Z');

/** The same entries give the same bytes, whatever their order, and whoever packs them when. */
export async function packLayer(entries: Entry[], { compress }: { compress: boolean }): Promise<Layer> {
  const byPath = new Map(entries.map((entry) => [entry.path, entry]));
  // The loop also meets the folders that it adds.
  for (const path of byPath.keys()) {
    const parent = posix.dirname(path);
    if (parent !== '/' && !byPath.has(parent)) byPath.set(parent, { path: parent });
  }
  const sorted = [...byPath.values()].sort((a, b) => (a.path < b.path ? -1 : 1));
  const archive = Buffer.concat([...sorted.flatMap(blocksOf), Buffer.alloc(2 * BLOCK)]);
  return { gzipped: await promisify(gzip)(archive, { level: compress ? 6 : 0 }), diffId: digestOf(archive) };
}

function blocksOf({ path, bytes, mode = bytes ? 0o644 : 0o755 }: Entry): Buffer[] {
  const fields = { path: path.slice(1), mode, uid: 0, gid: 0, size: bytes?.length ?? 0, mtime: MODIFIED };
  const header = Buffer.alloc(BLOCK);
  const needsPax = new Header({ ...fields, type: bytes ? 'File' : 'Directory' }).encode(header);
  const body = bytes ? [bytes, Buffer.alloc((BLOCK - (bytes.length % BLOCK)) % BLOCK)] : [];
  return [...(needsPax ? [new Pax(fields).encode()] : []), header, ...body];
}
