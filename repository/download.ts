import { createHash, type Hash } from 'node:crypto';
import { type FileHandle, open } from 'node:fs/promises';
import { EdgetideError } from '../lib/model/errors.ts';
import { pause } from '../lib/support/clock.ts';
import { type Content, checkDigest, damaged } from './digest.ts';
import { drainBody } from './drain-body.ts';
import { PassingError } from './failures.ts';
import { rangeStart } from './headers.ts';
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

/** The waits between attempts. An attempt that gets further than any before starts them afresh. */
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
  let setbacks = 0;
  for (let attempt = 1; progress.size < blob.size; attempt++) {
    try {
      await receive(registry, blob, progress);
    } catch (error) {
      if (!(error instanceof PassingError)) throw error;
      if (progress.size > furthest) [furthest, setbacks] = [progress.size, 0];
      const waitMs = PAUSES_MS[setbacks++];
      if (waitMs === undefined || attempt === MOST_ATTEMPTS) {
        const lead = `The download of the ${blob.name} broke off at ${furthest} of ${blob.size} bytes`;
        throw new EdgetideError('unavailable', `${lead}, after ${attempt} attempts. ${error.problem}`, error.remedy);
      }
      // A cancelled wait shows in the next request.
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
    const start = status === 206 ? rangeStart(response.headers['content-range']) : 0;
    if (start !== progress.size) Object.assign(progress, { hash: createHash('sha256'), size: 0 });
    if (start !== progress.size) throw new PassingError('The registry sent the wrong range.', 'Look at its log.');
    const stated = start + Number(response.headers['content-length']);
    if (status === 200 && !Number.isNaN(stated) && stated !== blob.size) {
      throw damaged(`The ${blob.name}`, `has the wrong size: ${stated} bytes, not ${blob.size}`);
    }
    const broken = await drainBody(response, (chunks) => append(blob, progress, chunks));
    if (broken) throw registry.transport.failure(broken, url);
    if (progress.size < blob.size) throw new PassingError('The registry’s answer ended early.', 'Look at its log.');
  } finally {
    response.destroy();
  }
}

async function append(blob: RemoteBlob, progress: Progress, chunks: Buffer[]): Promise<void> {
  const { file, hash, size } = progress;
  const length = chunks.reduce((sum, chunk) => sum + chunk.length, 0);
  if (size + length > blob.size) throw damaged(`The ${blob.name}`, `is longer than its ${blob.size} bytes`);
  for (const chunk of chunks) hash.update(chunk);
  let done = (await file.writev(chunks, size)).bytesWritten;
  // A disk that is nearly full takes part of a write, and fails only on the next.
  while (done < length) done += (await file.writev([Buffer.concat(chunks).subarray(done)], size + done)).bytesWritten;
  progress.size += length;
  blob.onProgress?.(progress.size);
}
