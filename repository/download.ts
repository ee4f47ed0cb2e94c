import { createHash, type Hash } from 'node:crypto';
import { type FileHandle, open } from 'node:fs/promises';
import type { IncomingMessage } from 'node:http';
import { Writable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { EdgetideError } from '../lib/model/errors.ts';
import { pause } from '../lib/support/clock.ts';
import { type Content, checkDigest, damagedError } from './digest.ts';
import { TransientError } from './failures.ts';
import { pullScope, type Registry } from './registry.ts';

export interface RemoteBlob extends Content {
  repository: string;
  /** For errors, without its article: "kernel of registry.example/web". */
  name: string;
  /** Called with how many of its bytes are on disk. */
  onProgress?(bytes: number): void;
}

interface Progress {
  file: FileHandle;
  hash: Hash;
  size: number;
}

/** The waits between attempts. An attempt that gets further than any before resets them. */
const PAUSES_MS = [100, 400, 1000, 2500];
const MOST_ATTEMPTS = 20;

/** Streams a blob into a new file at `path`, and resolves once it is verified and on disk. The caller removes it. */
export async function downloadBlob(registry: Registry, blob: RemoteBlob, path: string): Promise<void> {
  const file = await open(path, 'wx', 0o600);
  try {
    const progress = { file, hash: createHash('sha256'), size: 0 };
    await receiveWithRetries(registry, blob, progress);
    checkDigest(`The ${blob.name}`, `sha256:${progress.hash.digest('hex')}`, blob.digest);
    await file.sync();
  } finally {
    await file.close();
  }
}

async function receiveWithRetries(registry: Registry, blob: RemoteBlob, progress: Progress): Promise<void> {
  let furthest = 0;
  let failures = 0;
  for (let attempt = 1; progress.size < blob.size; attempt++) {
    try {
      await receive(registry, blob, progress);
    } catch (error) {
      if (!(error instanceof TransientError)) throw error;
      if (progress.size > furthest) [furthest, failures] = [progress.size, 0];
      const waitMs = PAUSES_MS[failures++];
      if (waitMs === undefined || attempt === MOST_ATTEMPTS) {
        const lead = `The download of the ${blob.name} broke off at ${furthest} of ${blob.size} bytes`;
        throw new EdgetideError('unavailable', `${lead}, after ${attempt} attempts. ${error.problem}`, error.remedy);
      }
      // If this is cancelled, the next request throws.
      await pause(waitMs, registry.signal);
    }
  }
}

async function receive(registry: Registry, blob: RemoteBlob, progress: Progress): Promise<void> {
  const { status, response, url } = await registry.request(`./${blob.repository}/blobs/${blob.digest}`, {
    scope: pullScope(blob.repository),
    what: `the ${blob.name}`,
    headers: progress.size > 0 ? { range: `bytes=${progress.size}-` } : {},
  });
  try {
    const start = status === 206 ? Number(/^bytes (\d+)-/.exec(response.headers['content-range'] ?? '')?.[1]) : 0;
    // A registry that ignores the range sends the whole blob, so the download starts over.
    if (start !== progress.size) Object.assign(progress, { hash: createHash('sha256'), size: 0 });
    if (start !== progress.size) throw new TransientError('The registry sent the wrong range.', 'Look at its log.');
    const stated = start + Number(response.headers['content-length']);
    if (status === 200 && !Number.isNaN(stated) && stated !== blob.size) {
      throw damagedError(`The ${blob.name}`, `has the wrong size: ${stated} bytes, not ${blob.size}`);
    }
    const networkError = await drainBody(response, (chunks) => append(blob, progress, chunks));
    if (networkError) throw registry.networkError(networkError, url);
    if (progress.size < blob.size) throw new TransientError('The registry’s answer ended early.', 'Look at its log.');
  } finally {
    response.destroy();
  }
}

async function append(blob: RemoteBlob, progress: Progress, chunks: Buffer[]): Promise<void> {
  const { file, hash, size } = progress;
  const length = chunks.reduce((sum, chunk) => sum + chunk.length, 0);
  if (size + length > blob.size) throw damagedError(`The ${blob.name}`, `is longer than its ${blob.size} bytes`);
  for (const chunk of chunks) hash.update(chunk);
  let done = (await file.writev(chunks, size)).bytesWritten;
  // A disk that is nearly full takes part of a write, and fails only on the next.
  while (done < length) done += (await file.writev([Buffer.concat(chunks).subarray(done)], size + done)).bytesWritten;
  progress.size += length;
  blob.onProgress?.(progress.size);
}

const BUFFERED_BYTES = 2 ** 19;

/**
 * Hands a long body to `take` in batches, no faster than it takes them. A batch is freed once `take` resolves, so
 * it must keep none. Rejects if `take` does; resolves to the error if the network fails.
 */
async function drainBody(response: IncomingMessage, take: (chunks: Buffer[]) => Promise<void>): Promise<unknown> {
  let taking = Promise.resolve();
  const sink = new Writable({
    highWaterMark: BUFFERED_BYTES,
    writev(entries, done) {
      const chunks = entries.map(({ chunk }) => chunk);
      taking = take(chunks).then(() => chunks.forEach(free));
      taking.then(() => done(), done);
    },
  });
  // The HTTP parser listened first, and has copied what it needs.
  response.socket?.on('data', free);
  const networkError = await pipeline(response, sink).catch((error: unknown) => error);
  await taking;
  return networkError;
}

/** Left to the garbage collector, the spent buffers of a fast download pile up to some 70 MB. */
function free({ buffer, length }: Buffer): void {
  if (buffer instanceof ArrayBuffer && length > 0 && length === buffer.byteLength) buffer.transfer(0);
}
