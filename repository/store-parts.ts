// Brings a unikernel's files into the cache: as they are, or out of the tar layers of a published image.

import { createHash, randomBytes } from 'node:crypto';
import { createReadStream } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { EdgetideError } from '../lib/model/errors.ts';
import { quote } from '../lib/model/validate.ts';
import type { CacheFolder } from './cache-folder.ts';
import { type Content, digestOf } from './digest.ts';
import { findFile, type TarLayer } from './layers.ts';
import { entriesOf, type Parts } from './manifest.ts';
import type { PackedUnikernel } from './published.ts';
import type { Unikernel } from './variants.ts';

/** The cache, as one pull sees it. Blobs that the image's record does not name go when the pull ends. */
export interface BlobStore {
  folder: CacheFolder;
  limitBytes: number;
  /** Makes room for the blobs until the pull ends, or throws. Nothing is written without it. */
  reserve(...blobs: Content[]): void;
  /** Gives up the room that was reserved for the blob. */
  release(blob: Content): void;
  download(blob: Content, name: string): Promise<void>;
}

/** Stands for a file whose digest is not known yet. */
function roomFor(size: number): Content {
  return { digest: digestOf(randomBytes(16)), size };
}

async function storeFile(store: BlobStore, content: AsyncIterable<Buffer>, size: number): Promise<Content> {
  const file = roomFor(size);
  store.reserve(file);
  await store.folder.addBlob(async (path) => {
    const hash = createHash('sha256');
    async function* hashed(): AsyncGenerator<Buffer> {
      for await (const chunk of content) {
        hash.update(chunk);
        yield chunk;
      }
    }
    await writeFile(path, hashed(), { flag: 'wx', mode: 0o600, flush: true });
    file.digest = `sha256:${hash.digest('hex')}`;
    return file.digest;
  });
  return file;
}

async function unpack(
  unikernel: PackedUnikernel,
  store: BlobStore,
  image: string,
  signal: AbortSignal,
): Promise<Parts> {
  const layers = unikernel.layers.map((layer): TarLayer => {
    let downloaded: Promise<void> | undefined;
    const download = async (): Promise<void> => {
      // The layer's files are about as large again, and nothing is to be evicted or fetched unless those fit too.
      const files = roomFor(layer.size);
      store.reserve(layer, files);
      await store.download(layer, 'layer');
      store.release(files);
    };
    const open: TarLayer['open'] = async () => {
      downloaded ??= download();
      await downloaded;
      return createReadStream(store.folder.blobPath(layer.digest));
    };
    return { mediaType: layer.mediaType, open };
  });
  const take = (content: AsyncIterable<Buffer>, size: number): Promise<Content> => storeFile(store, content, size);
  const parts: Parts = {};
  for (const [part, path] of entriesOf(unikernel.paths)) {
    const file = await findFile(layers, path, { image, limitBytes: store.limitBytes, signal, take });
    if (file?.size) parts[part] = file;
    else if (!unikernel.optional.includes(part)) {
      const problem = `The image ${image} has no ${part} file at ${quote(path)}.`;
      throw new EdgetideError('invalid', problem, 'Build the image again, or tell its publisher.');
    }
  }
  return parts;
}

export async function storeParts(
  unikernel: Unikernel,
  store: BlobStore,
  image: string,
  signal: AbortSignal,
): Promise<Parts> {
  if ('layers' in unikernel) return unpack(unikernel, store, image, signal);
  store.reserve(...Object.values(unikernel.parts));
  for (const [part, content] of entriesOf(unikernel.parts)) await store.download(content, part);
  return unikernel.parts;
}
