import { createHash } from 'node:crypto';
import { createReadStream } from 'node:fs';
import { stat } from 'node:fs/promises';
import { EdgetideError, messageOf } from '../lib/model/errors.ts';
import type { ImagePart, RegistryAccess } from '../lib/model/image.ts';
import { type Content, checkDigest, DIGEST, digestOf } from './digest.ts';
import { ignoreNotFound } from './failures.ts';
import type { Descriptor } from './manifest.ts';
import { parseReference, type Reference } from './reference.ts';
import { Registry, type RegistryRequest, type RegistryResponse } from './registry.ts';

export interface LocalBlob extends Content {
  read(): Iterable<Buffer> | AsyncIterable<Buffer>;
}

/** A registry may read a large blob back before it answers. */
const COMMIT_MS = 300_000;
const PIECE_BYTES = 2 ** 18;
const QCOW_MAGIC = Buffer.from('QFI\xfb', 'latin1');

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

export function descriptorOf(mediaType: string, { digest, size }: Content): Descriptor {
  return { mediaType, digest, size };
}

/** Writes blobs and manifests to the repository of one tagged image. */
export class Uploader {
  readonly reference: Reference;
  readonly registry: Registry;
  readonly #request: RegistryRequest;

  constructor(image: string, access: RegistryAccess | undefined) {
    this.reference = parseReference(image);
    const { registry, repository, tag, digest } = this.reference;
    if (!tag || digest) {
      throw new EdgetideError('invalid', 'An image cannot be pushed to a digest.', 'Give a tag, as in web:1.');
    }
    this.registry = new Registry(registry, access, { silenceMs: 30_000 });
    this.#request = { scope: `repository:${repository}:pull,push`, what: `uploads to ${repository}` };
  }

  /** Resolves to false if the repository has the blob already. The registry verifies the digest. */
  async putBlob(blob: LocalBlob, onSent?: OnBytes): Promise<boolean> {
    if (await this.#send('HEAD', `blobs/${blob.digest}`).catch(ignoreNotFound)) return false;
    const begun = await this.#send('POST', 'blobs/uploads/');
    const url = this.registry.resolveLink(begun.url, begun.response.headers.location);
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
    await this.registry.document(url, { ...this.#request, method: 'PUT', headers, body, silenceMs: COMMIT_MS });
    return true;
  }

  /** Stores a manifest or an index under the image's tag, or only under its own digest. */
  async putManifest(mediaType: string, fields: object, under: 'tag' | 'digest'): Promise<Descriptor> {
    const blob = jsonBlob({ schemaVersion: 2, mediaType, ...fields });
    const path = `manifests/${under === 'tag' ? this.reference.tag : blob.digest}`;
    const headers = { 'content-type': mediaType, 'content-length': blob.size };
    const { response } = await this.#send('PUT', path, { headers, body: blob.read });
    const stored = String(response.headers['docker-content-digest']);
    if (DIGEST.test(stored)) checkDigest(`The manifest that ${this.registry.name} stored`, stored, blob.digest);
    return descriptorOf(mediaType, blob);
  }

  #send(method: string, path: string, more?: Partial<RegistryRequest>): Promise<RegistryResponse> {
    return this.registry.document(`./${this.reference.repository}/${path}`, { ...this.#request, method, ...more });
  }
}
