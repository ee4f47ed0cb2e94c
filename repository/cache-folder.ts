import { randomBytes } from 'node:crypto';
import * as fs from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { z } from 'zod';
import { EdgetideError, messageOf } from '../lib/model/errors.ts';
import { IMAGE_PARTS, unikernelConfigSchema } from '../lib/model/image.ts';
import { isDiskFull } from '../lib/support/database-faults.ts';
import { replaceFileSync } from '../lib/support/replace-file.ts';
import { type Content, hexOf } from './digest.ts';
import { contentSchema } from './manifest.ts';

const LAYOUT = 'v1';
/** Every file here has such a name. Any other is someone else's, and is left alone. */
const OWN_NAME = /^[0-9a-f]{64}$/;

const recordSchema = z.object({
  /** The digest that references name: the index's, if there is one. */
  digest: contentSchema.shape.digest,
  config: unikernelConfigSchema,
  parts: z.partialRecord(z.enum(IMAGE_PARTS), contentSchema),
});
export type ImageRecord = z.output<typeof recordSchema>;

/**
 * The cache's files: verified `blobs` by digest, a record in `images` for each whole image, whose modification time
 * is its last use, and `partial` for whatever is being written.
 * No name in an image becomes a path, so an image cannot write outside the cache.
 */
export class CacheFolder {
  readonly #blobs: string;
  readonly #images: string;
  readonly #partial: string;

  constructor(dir: string) {
    this.#blobs = resolve(dir, LAYOUT, 'blobs');
    this.#images = resolve(dir, LAYOUT, 'images');
    this.#partial = resolve(dir, LAYOUT, 'partial');
    for (const path of [resolve(dir), resolve(dir, LAYOUT), this.#blobs, this.#images, this.#partial])
      makeTraversable(path);
    for (const name of ownFiles(this.#partial)) fs.rmSync(join(this.#partial, name));
  }

  blobPath(digest: string): string {
    return join(this.#blobs, hexOf(digest));
  }

  has({ digest, size }: Content): boolean {
    return fs.statSync(this.blobPath(digest), { throwIfNoEntry: false })?.size === size;
  }

  /** The blob gets its name only if `write` succeeds, and resolves to its digest. */
  async addBlob(write: (path: string) => Promise<string>): Promise<void> {
    const path = this.#partialPath();
    try {
      const digest = await write(path);
      fs.chmodSync(path, 0o644);
      fs.renameSync(path, this.blobPath(digest));
    } finally {
      await fs.promises.rm(path, { force: true });
    }
  }

  removeBlobsExcept(kept: readonly Content[]): void {
    const names = new Set(kept.map(({ digest }) => hexOf(digest)));
    for (const name of ownFiles(this.#blobs)) if (!names.has(name)) fs.rmSync(join(this.#blobs, name));
  }

  /** Removes the records that cannot be read, so their images are pulled again. */
  readRecords(): Map<string, ImageRecord & { usedAt: number }> {
    const records = new Map<string, ImageRecord & { usedAt: number }>();
    for (const key of ownFiles(this.#images)) {
      const path = join(this.#images, key);
      const text = fs.readFileSync(path, 'utf8');
      try {
        records.set(key, { ...recordSchema.parse(JSON.parse(text)), usedAt: fs.statSync(path).mtimeMs });
      } catch {
        this.removeRecord(key);
      }
    }
    return records;
  }

  writeRecord(key: string, record: ImageRecord): void {
    replaceFileSync(join(this.#images, key), JSON.stringify(record), { mode: 0o600, draft: this.#partialPath() });
  }

  markUsed(key: string, time: number): void {
    try {
      fs.utimesSync(join(this.#images, key), time / 1000, time / 1000);
    } catch {
      // It only orders evictions after a restart, which is no reason to fail a deploy.
    }
  }

  removeRecord(key: string): void {
    fs.rmSync(join(this.#images, key), { force: true });
  }

  /** Returns the bytes that the cache could hold on this disk: its own files, and the free space. */
  capacity(): number {
    const { blocks, bavail, bsize } = fs.statfsSync(this.#blobs);
    // Some file systems report no size at all.
    if (blocks === 0) return Number.POSITIVE_INFINITY;
    const paths = [this.#blobs, this.#partial].flatMap((dir) => ownFiles(dir).map((name) => join(dir, name)));
    return paths.reduce((sum, path) => sum + (fs.statSync(path, { throwIfNoEntry: false })?.size ?? 0), bavail * bsize);
  }

  #partialPath(): string {
    return join(this.#partial, randomBytes(32).toString('hex'));
  }
}

function ownFiles(dir: string): string[] {
  return fs.readdirSync(dir).filter((name) => OWN_NAME.test(name));
}

/** Creates a folder that others may pass through, since a guest runs as another user. It removes no permission. */
export function makeTraversable(path: string): void {
  if (!fs.existsSync(path)) {
    if (!fs.existsSync(dirname(path))) makeTraversable(dirname(path));
    fs.mkdirSync(path, 0o700);
  }
  const { mode } = fs.statSync(path);
  if ((mode & 0o711) !== 0o711) fs.chmodSync(path, mode | 0o711);
}

export const FREE_SPACE = 'Free some space on it, or give the agent another disk with --image-dir.';

export function diskError(error: unknown, dir: string): EdgetideError {
  if (error instanceof EdgetideError) return error;
  if (isDiskFull(error)) {
    return new EdgetideError('unavailable', `The disk that holds ${dir} is full.`, FREE_SPACE);
  }
  const remedy = 'Make the folder writable for the agent, or give it another with --image-dir.';
  return new EdgetideError('unavailable', `Cannot use the image cache in ${dir}: ${messageOf(error)}.`, remedy);
}

interface StoredImage {
  key: string;
  blobs: readonly Content[];
  usedAt: number;
}

/** A blob that several images share counts once. */
export function bytesOf(blobs: readonly Content[]): number {
  const sizes = new Map<string, number>();
  for (const { digest, size } of blobs) sizes.set(digest, Math.max(size, sizes.get(digest) ?? 0));
  return [...sizes.values()].reduce((sum, size) => sum + size, 0);
}

/** Returns the `unused` images to evict, least recently used first, so that the rest and `kept` fit in `limit`. */
export function chooseEvictions(unused: readonly StoredImage[], kept: readonly Content[], limit: number): string[] {
  const keptDigests = new Set(kept.map(({ digest }) => digest));
  // To drop an image whose every blob stays would free nothing.
  const queue = unused
    .filter(({ blobs }) => blobs.some(({ digest }) => !keptDigests.has(digest)))
    .sort((a, b) => a.usedAt - b.usedAt);
  const fitsFrom = (first: number): boolean =>
    bytesOf([...kept, ...queue.slice(first).flatMap(({ blobs }) => blobs)]) <= limit;
  let count = 0;
  while (count < queue.length && !fitsFrom(count)) count++;
  return queue.slice(0, count).map(({ key }) => key);
}
