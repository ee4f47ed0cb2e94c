import { createHash } from 'node:crypto';
import { createReadStream } from 'node:fs';
import { stat } from 'node:fs/promises';
import { EdgetideError, messageOf } from '../lib/model/errors.ts';
import type { ImagePart } from '../lib/model/image.ts';
import { type Content, digestOf } from './digest.ts';
import { ignoreNotFound, type Registry } from './registry.ts';

export interface LocalBlob extends Content {
  read(): Iterable<Buffer> | AsyncIterable<Buffer>;
}

/** A registry may read a large blob back before it answers. */
const COMMIT_MS = 300_000;
const PIECE_BYTES = 2 ** 18;
const QCOW_MAGIC = Buffer.from('QFI\xfb', 'latin1');

export function pushScope(repository: string): string {
  return `repository:${repository}:pull,push`;
}

export function jsonBlob(value: unknown): LocalBlob {
  return bytesBlob(Buffer.from(JSON.stringify(value)));
}

export function bytesBlob(bytes: Buffer): LocalBlob {
  // In pieces, since one long write on a slow link would look like silence.
  function* read(): Generator<Buffer> {
    for (let at = 0; at < bytes.length; at += PIECE_BYTES) yield bytes.subarray(at, at + PIECE_BYTES);
  }
  return { digest: digestOf(bytes), size: bytes.length, read };
}

/** Reads the file once for its digest, and refuses one that cannot be that part. */
export async function fileBlob(part: ImagePart, path: string, onRead: OnBytes): Promise<LocalBlob> {
  const invalid = (cause: string, remedy = `Check the file that --${part} names.`): EdgetideError =>
    new EdgetideError('invalid', `The ${part} file ${path} ${cause}.`, remedy);
  const unreadable = (error: unknown): never => {
    throw invalid(`cannot be read: ${messageOf(error)}`);
  };
  const stats = await stat(path).catch(unreadable);
  const { size } = stats;
  if (!stats.isFile()) throw invalid('is not a regular file');
  if (size === 0) throw invalid('is empty');

  async function* read(): AsyncGenerator<Buffer> {
    const stream = createReadStream(path, { end: size - 1, highWaterMark: PIECE_BYTES });
    try {
      yield* stream;
    } catch (error) {
      unreadable(error);
    }
    if (stream.bytesRead < size) throw invalid('shrank while it was being read', 'Push it again once it is complete.');
  }

  const hash = createHash('sha256');
  let done = 0;
  for await (const chunk of read()) {
    if (done === 0 && part === 'disk' && chunk.subarray(0, QCOW_MAGIC.length).equals(QCOW_MAGIC)) {
      throw invalid('is in qcow2 format, and disks are raw', `Run \`qemu-img convert -O raw ${path} disk.raw\` first.`);
    }
    hash.update(chunk);
    done += chunk.length;
    onRead(done, size);
  }
  return { digest: `sha256:${hash.digest('hex')}`, size, read };
}

type OnBytes = (done: number, size: number) => void;

/** Resolves to false if the repository has the blob already. The registry verifies the digest. */
export async function uploadBlob(
  registry: Registry,
  repository: string,
  blob: LocalBlob,
  onSent?: OnBytes,
): Promise<boolean> {
  const request = { scope: pushScope(repository), what: `uploads to ${repository}` };
  const path = `./${repository}/blobs`;
  if (await registry.document(`${path}/${blob.digest}`, { ...request, method: 'HEAD' }).catch(ignoreNotFound)) {
    return false;
  }
  const begun = await registry.document(`${path}/uploads/`, { ...request, method: 'POST' });
  const url = registry.transport.follow(begun.url, begun.response.headers.location);
  // Appended as text, since the registry's own parameters may be signed.
  url.search += `${url.search ? '&' : ''}digest=${encodeURIComponent(blob.digest)}`;
  async function* body(): AsyncGenerator<Buffer> {
    let done = 0;
    for await (const chunk of blob.read()) {
      yield chunk;
      done += chunk.length;
      onSent?.(done, blob.size);
    }
  }
  const headers = { 'content-type': 'application/octet-stream', 'content-length': blob.size };
  await registry.document(url, { ...request, method: 'PUT', headers, body, silenceMs: COMMIT_MS });
  return true;
}
