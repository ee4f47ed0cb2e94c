import { createHash, type Hash } from 'node:crypto';
import { type FileHandle, open } from 'node:fs/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import { EdgetideError } from '../model/errors.ts';
import { type Content, checkDigest, damaged } from './digest.ts';
import { PassingError } from './failures.ts';
import { rangeStart } from './headers.ts';
import { pullScope, type Registry } from './registry.ts';
import type { Answer } from './transport.ts';

export interface RemoteBlob extends Content {
  repository: string;
  /** For errors, without its article: "kernel of registry.example/web". */
  name: string;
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
      const pause = PAUSES_MS[setbacks++];
      if (pause === undefined || attempt === MOST_ATTEMPTS) {
        const lead = `The download of the ${blob.name} broke off at ${furthest} of ${blob.size} bytes`;
        throw new EdgetideError('unavailable', `${lead}, after ${attempt} attempts. ${error.problem}`, error.remedy);
      }
      // A cancelled wait shows in the next request.
      await sleep(pause, undefined, { signal: registry.signal }).catch(() => undefined);
    }
  }
}

async function receive(registry: Registry, blob: RemoteBlob, progress: Progress): Promise<void> {
  const answer = await registry.request(`./${blob.repository}/blobs/${blob.digest}`, {
    scope: pullScope(blob.repository),
    what: `the ${blob.name}`,
    headers: progress.size > 0 ? { range: `bytes=${progress.size}-` } : {},
  });
  const { status, response } = answer;
  try {
    const start = status === 206 ? rangeStart(response.headers['content-range']) : 0;
    if (start !== progress.size) Object.assign(progress, { hash: createHash('sha256'), size: 0 });
    if (start !== progress.size) throw new PassingError('The registry sent the wrong range.', 'Look at its log.');
    const stated = start + Number(response.headers['content-length']);
    if (status === 200 && !Number.isNaN(stated) && stated !== blob.size) {
      throw damaged(`The ${blob.name}`, `has the wrong size: ${stated} bytes, not ${blob.size}`);
    }
    for await (const chunk of chunksOf(registry, answer)) {
      if (progress.size + chunk.length > blob.size) throw damaged(`The ${blob.name}`, `is over ${blob.size} bytes`);
      await append(progress, chunk);
    }
    if (progress.size < blob.size) throw new PassingError('The registry’s answer ended early.', 'Look at its log.');
  } finally {
    response.destroy();
  }
}

/** Keeps the network's failures apart from the disk's, which are thrown in the caller's loop. */
async function* chunksOf({ transport }: Registry, { response, url }: Answer): AsyncGenerator<Buffer> {
  try {
    yield* response;
  } catch (error) {
    throw transport.failure(error, url);
  }
}

async function append(progress: Progress, chunk: Buffer): Promise<void> {
  progress.hash.update(chunk);
  // A disk that is nearly full takes part of a write, and fails only on the next.
  for (let done = 0; done < chunk.length; ) {
    const { bytesWritten } = await progress.file.write(chunk, done, chunk.length - done, progress.size + done);
    done += bytesWritten;
  }
  progress.size += chunk.length;
}
