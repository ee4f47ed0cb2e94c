// Finds single files in an image's tar layers. Nothing is unpacked by its name: the caller gets a file's bytes, and
// links are followed among the layers' own entries, never on the host.

import { once } from 'node:events';
import { posix } from 'node:path';
import { PassThrough, type Readable, type Transform } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { createGunzip, createZstdDecompress } from 'node:zlib';
import type { ReadEntry } from 'tar';
import { EdgetideError, messageOf } from '../lib/model/errors.ts';
import { formatSize } from '../lib/model/units.ts';
import { unlessAborted } from './shared-work.ts';

export interface TarLayer {
  mediaType: string;
  /** Resolves to its verified bytes, from the start. */
  open(): Promise<Readable>;
}

export interface FileSearch<Result> {
  /** For errors. */
  image: string;
  /** The most bytes that one layer may unpack to, which also bounds the time that it can take. */
  limitBytes: number;
  signal?: AbortSignal;
  /** Reads the file to its end. It is called again if the same layer holds the path again. */
  take(content: AsyncIterable<Buffer>, size: number): Promise<Result>;
}

/** What one layer says of a path. A hard link's target is in the same layer, and a symbolic link's in any. */
type Finding<Result> = { file: Result } | { link: string; isHard: boolean } | 'deleted' | undefined;

const MOST_LINKS = 8;
const WHITEOUT = '.wh.';
const OPAQUE = '.wh..wh..opq';

function absolute(...parts: string[]): string {
  return posix.resolve('/', ...parts);
}

function isBelow(path: string, folder: string): boolean {
  return path !== folder && path.startsWith(folder === '/' ? folder : `${folder}/`);
}

/** Whether the entry hides what lower layers have at the path. */
function hides(entryPath: string, path: string): boolean {
  const { dir, base } = posix.parse(entryPath);
  if (base === OPAQUE) return isBelow(path, dir);
  return base.startsWith(WHITEOUT) && isBelow(`${path}/.`, absolute(dir, base.slice(WHITEOUT.length)));
}

function decompressor({ mediaType }: TarLayer): Transform {
  if (mediaType.endsWith('gzip')) return createGunzip();
  return mediaType.endsWith('zstd') ? createZstdDecompress() : new PassThrough();
}

/** Calls `visit` for each entry in turn, and skips the content that it leaves unread. */
async function eachEntry(
  layer: TarLayer,
  { image, limitBytes, signal }: FileSearch<unknown>,
  visit: (entry: ReadEntry) => Promise<void>,
): Promise<void> {
  const { Parser } = await import('tar');
  const damaged = (error: unknown): EdgetideError =>
    new EdgetideError(
      'invalid',
      `A layer of ${image} is not a whole tar: ${messageOf(error)}.`,
      'Build the image again.',
    );
  const failure = new AbortController();
  const stop = signal ? AbortSignal.any([signal, failure.signal]) : failure.signal;
  let visits = Promise.resolve();
  let current: ReadEntry | undefined;
  // The parser would unpack a second compression by itself, where the limit could not count it.
  const parser = new Parser({ strict: true, maxDecompressionRatio: 1, brotli: false, zstd: false });
  parser.on('error', (error: Error) => {
    // The parser takes an archive with no entry for a fault, but builders make such layers.
    if (!error.message.includes('Unrecognized archive format')) failure.abort(damaged(error));
  });
  parser.on('entry', (entry: ReadEntry) => {
    visits = visits.then(async () => {
      if (stop.aborted) return;
      current = entry;
      await visit(entry).catch((error: unknown) => failure.abort(error));
      entry.resume();
    });
  });
  const ended = new Promise<void>((resolve) => parser.on('end', resolve));

  const feed = async (chunks: AsyncIterable<Buffer>): Promise<void> => {
    let bytes = 0;
    for await (const chunk of chunks) {
      bytes += chunk.length;
      if (bytes > limitBytes) {
        const problem = `A layer of ${image} unpacks to more than ${formatSize(limitBytes)}.`;
        throw new EdgetideError('invalid', problem, 'Check the image, or raise the agent’s --image-cache-size.');
      }
      if (!parser.write(chunk)) await once(parser, 'drain', { signal: stop });
    }
    parser.end();
    await unlessAborted(ended, stop);
  };
  const source = await layer.open();
  await pipeline(source, decompressor(layer), feed, { signal: stop }).catch((error: unknown) => {
    failure.abort(error instanceof EdgetideError ? error : damaged(error));
  });
  // A visit must not go on writing after this has returned.
  if (stop.aborted) current?.destroy();
  await visits;
  stop.throwIfAborted();
}

async function lookIn<Result>(layer: TarLayer, path: string, search: FileSearch<Result>): Promise<Finding<Result>> {
  let finding: Finding<Result>;
  await eachEntry(layer, search, async (entry) => {
    const own = absolute(entry.path);
    const { type, linkpath = '' } = entry;
    // A whiteout does not hide its own layer's entries.
    if (hides(own, path)) finding ??= 'deleted';
    if (own !== path && !isBelow(path, own)) return;
    if (type === 'SymbolicLink') {
      finding = { link: absolute(posix.dirname(own), linkpath, posix.relative(own, path)), isHard: false };
    } else if (own !== path) {
      if (type !== 'Directory') finding = 'deleted';
    } else if (type === 'Link') finding = { link: absolute(linkpath), isHard: true };
    else finding = /^(Old|Contiguous)?File$/.test(type) ? { file: await search.take(entry, entry.size) } : 'deleted';
  });
  return finding;
}

/**
 * Hands `take` the regular file that a container of these layers would see at `path`. The lowest layer comes first,
 * and one is opened only if those above it say nothing of the path. Returns undefined if there is no such file.
 */
export async function findFile<Result>(
  layers: readonly TarLayer[],
  path: string,
  search: FileSearch<Result>,
): Promise<Result | undefined> {
  let wanted = absolute(path);
  for (let at = layers.length - 1, links = 0; at >= 0 && links <= MOST_LINKS; ) {
    const finding = await lookIn(layers[at] as TarLayer, wanted, search);
    if (finding === 'deleted') return undefined;
    if (finding === undefined) at--;
    else if ('file' in finding) return finding.file;
    else [wanted, at, links] = [finding.link, finding.isHard ? at : layers.length - 1, links + 1];
  }
  return undefined;
}
