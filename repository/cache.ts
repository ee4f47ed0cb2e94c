import { EventEmitter } from 'node:events';
import { EdgetideError } from '../lib/model/errors.ts';
import type { ImagePart, PullProgress, RegistryAccess, UnikernelConfig } from '../lib/model/image.ts';
import { formatSize } from '../lib/model/units.ts';
import { bytesOf, CacheFolder, chooseEvictions, diskError, FREE_SPACE, type ImageRecord } from './cache-folder.ts';
import { type Content, digestOf, hexOf } from './digest.ts';
import { downloadBlob, type RemoteBlob } from './download.ts';
import { abortError } from './failures.ts';
import { entriesOf, totalSize } from './manifest.ts';
import { parseReference } from './reference.ts';
import { Registry } from './registry.ts';
import { type Platform, RemoteImage } from './remote-image.ts';
import { SharedWork, unlessAborted } from './shared-work.ts';
import { type BlobStore, storeParts } from './store-parts.ts';
import { findUnikernel } from './variants.ts';

export interface CachedImage {
  config: UnikernelConfig;
  /** Absolute paths. Other images may share these files, so nothing may write to them. */
  files: Partial<Record<ImagePart, string>>;
}

export interface CacheOptions {
  limitBytes: number;
  /** The references that must not be evicted. */
  inUse(): Iterable<string>;
  onEvicted?(digest: string): void;
}

const STALL_MS = 20_000;

/** A host's unikernel images. A folder belongs to one such object at a time. */
export class ImageCache {
  readonly #dir: string;
  readonly #options: CacheOptions;
  readonly #folder: CacheFolder;
  readonly #records: Map<string, ImageRecord & { usedAt: number }>;
  /** For each pull, the blobs whose room it has reserved. */
  readonly #pulling = new Set<Set<Content>>();
  readonly #downloads = new Map<string, Promise<void>>();
  readonly #pulls = new SharedWork();
  /** Emits each pull's progress to everyone who waits for it. */
  readonly #progress = new EventEmitter<Record<string, [PullProgress]>>().setMaxListeners(0);

  constructor(dir: string, options: CacheOptions) {
    this.#dir = dir;
    this.#options = options;
    try {
      this.#folder = new CacheFolder(dir);
      this.#records = this.#folder.readRecords();
      this.#sweep();
    } catch (error) {
      throw diskError(error, dir);
    }
  }

  /** Pulls the image unless it is here, after which `get` returns it. The reference must be by digest. */
  async fetch(
    reference: string,
    platform: Platform,
    access: RegistryAccess | undefined,
    signal: AbortSignal,
    onProgress: (progress: PullProgress) => void = () => undefined,
  ): Promise<'local' | 'pulled'> {
    const isLocal = this.get(reference, platform) !== undefined;
    const key = keyOf(reference, platform);
    this.#progress.on(key, onProgress);
    try {
      if (!isLocal) {
        await this.#pulls.join(`${reference} ${key}`, signal, (all) => this.#pull(reference, platform, access, all));
      }
    } catch (error) {
      throw signal.aborted ? abortError(`The pull of ${reference}`, signal) : diskError(error, this.#dir);
    } finally {
      this.#progress.off(key, onProgress);
    }
    this.#markUsed(key);
    return isLocal ? 'local' : 'pulled';
  }

  get(reference: string, platform: Platform): CachedImage | undefined {
    const record = this.#records.get(keyOf(reference, platform));
    try {
      if (!record || !blobsOf(record).every((blob) => this.#folder.has(blob))) return undefined;
    } catch (error) {
      throw diskError(error, this.#dir);
    }
    const files = entriesOf(record.parts).map(([part, { digest }]) => [part, this.#folder.blobPath(digest)]);
    return { config: { ...record.config }, files: Object.fromEntries(files) };
  }

  /** The caller must check that the images are not in use. `sharedBytes` stay on disk, as parts of other images. */
  evict(references: readonly string[], platform: Platform): { evicted: string[]; sharedBytes: number } {
    const evicted = references.filter((reference) => this.#records.has(keyOf(reference, platform)));
    const keys = evicted.map((reference) => keyOf(reference, platform));
    const blobs = keys.flatMap((key) => this.#records.get(key) ?? []).flatMap(blobsOf);
    try {
      this.#drop(keys);
      return { evicted, sharedBytes: bytesOf(blobs.filter((blob) => this.#folder.has(blob))) };
    } catch (error) {
      throw diskError(error, this.#dir);
    }
  }

  async #pull(
    image: string,
    platform: Platform,
    access: RegistryAccess | undefined,
    signal: AbortSignal,
  ): Promise<void> {
    const reference = parseReference(image);
    const registry = new Registry(reference.registry, access, { signal, silenceMs: STALL_MS });
    const unikernel = await findUnikernel(new RemoteImage(registry, reference), platform);
    const key = keyOf(image, platform);
    const reserved = new Set<Content>();
    const total = totalSize('parts' in unikernel ? Object.values(unikernel.parts) : unikernel.layers);
    let done = 0;
    const store: BlobStore = {
      limitBytes: this.#options.limitBytes,
      folder: this.#folder,
      reserve: (...blobs) => {
        for (const blob of blobs) reserved.add(blob);
        this.#makeRoom(image, [...reserved]);
      },
      release: (blob) => void reserved.delete(blob),
      download: async ({ digest, size }, name) => {
        const onProgress = (bytes: number): boolean => this.#progress.emit(key, { done: done + bytes, total });
        const blob = { digest, size, repository: reference.repository, name: `${name} of ${image}`, onProgress };
        await this.#download(registry, blob, signal);
        done += size;
      },
    };
    this.#pulling.add(reserved);
    try {
      const parts = await storeParts(unikernel, store, image, signal);
      const record = { digest: digestIn(image), config: unikernel.config, parts };
      this.#folder.writeRecord(key, record);
      this.#records.set(key, { ...record, usedAt: Date.now() });
    } finally {
      this.#pulling.delete(reserved);
      this.#sweep();
    }
  }

  async #download(registry: Registry, blob: RemoteBlob, signal: AbortSignal): Promise<void> {
    // Another image may be fetching the same blob. If that fails, this one tries with its own registry and login.
    for (let other = this.#downloads.get(blob.digest); other; other = this.#downloads.get(blob.digest)) {
      await unlessAborted(other, signal);
    }
    if (this.#folder.has(blob)) return;
    const download = this.#folder
      .addBlob((path) => downloadBlob(registry, blob, path).then(() => blob.digest))
      .finally(() => this.#downloads.delete(blob.digest));
    const ended = download.catch(() => undefined);
    this.#downloads.set(blob.digest, ended);
    await download;
  }

  /** Evicts nothing unless that makes the image fit. */
  #makeRoom(image: string, blobs: readonly Content[]): void {
    const inUse = new Set([...this.#options.inUse()].map((reference) => reference.split('@')[1]));
    const stored = [...this.#records].map(([key, each]) => ({ ...each, key, blobs: blobsOf(each) }));
    const kept = [...this.#reserved(), ...stored.filter(({ digest }) => inUse.has(digest)).flatMap(blobsOf)];
    const unused = stored.filter(({ digest }) => !inUse.has(digest));
    const [limit, capacity] = [this.#options.limitBytes, this.#folder.capacity()];
    this.#checkFits(image, bytesOf(blobs), bytesOf(kept), capacity);
    this.#drop(chooseEvictions(unused, kept, Math.min(limit, capacity)));
  }

  /** `size` is that of the image alone, and `needed` also counts all that cannot be evicted. */
  #checkFits(image: string, size: number, needed: number, capacity: number): void {
    const limit = this.#options.limitBytes;
    const lead = `The image ${image} needs ${formatSize(size)}`;
    if (size > limit) {
      const problem = `${lead}, and the image cache may hold ${formatSize(limit)}.`;
      throw new EdgetideError('invalid', problem, 'Raise the agent’s --image-cache-size.');
    }
    if (needed > limit) {
      const problem = `${lead}, and images that are in use or being pulled take ${formatSize(needed - size)} of the cache’s ${formatSize(limit)}.`;
      throw new EdgetideError(
        'unavailable',
        problem,
        'Raise the agent’s --image-cache-size, or run fewer images on it.',
      );
    }
    if (needed > capacity) {
      const problem = `The disk that holds ${this.#dir} is full. ${lead}, which is ${formatSize(needed - capacity)} too much.`;
      throw new EdgetideError('unavailable', problem, FREE_SPACE);
    }
  }

  #drop(keys: readonly string[]): void {
    for (const key of keys) {
      this.#folder.removeRecord(key);
      this.#options.onEvicted?.(String(this.#records.get(key)?.digest));
      this.#records.delete(key);
    }
    this.#sweep();
  }

  #sweep(): void {
    this.#folder.removeBlobsExcept([...[...this.#records.values()].flatMap(blobsOf), ...this.#reserved()]);
  }

  #reserved(): Content[] {
    return [...this.#pulling].flatMap((blobs) => [...blobs]);
  }

  #markUsed(key: string): void {
    const record = this.#records.get(key);
    if (!record) return;
    // Later than every other, even within one millisecond or after the clock was set back.
    record.usedAt = Math.max(Date.now(), ...[...this.#records.values()].map(({ usedAt }) => usedAt + 1));
    this.#folder.markUsed(key, record.usedAt);
  }
}

function blobsOf({ parts }: ImageRecord): Content[] {
  return Object.values(parts);
}

function digestIn(reference: string): string {
  const { digest } = parseReference(reference);
  if (digest) return digest;
  const remedy = 'Apply the service again, which resolves its tags.';
  throw new EdgetideError('invalid', `The image ${reference} is not pinned to a digest.`, remedy);
}

/** The key leaves out the registry's name, since a copy elsewhere is the same image. */
function keyOf(reference: string, { hypervisor, architecture, secondChoice = hypervisor }: Platform): string {
  const hypervisors = [...new Set([hypervisor, secondChoice])];
  return hexOf(digestOf(`${digestIn(reference)} ${hypervisors} ${architecture}`));
}
