import { EventEmitter } from 'node:events';
import { EdgetideError } from '../lib/model/errors.ts';
import type { ImagePart, PullProgress, RegistryAccess, UnikernelConfig } from '../lib/model/image.ts';
import { checkRoom, diskFailure } from './cache-failures.ts';
import { CacheFolder, type ImageRecord } from './cache-folder.ts';
import { type Content, digestOf, hexOf } from './digest.ts';
import { downloadBlob, type RemoteBlob } from './download.ts';
import { bytesOf, chooseEvictions } from './eviction.ts';
import { stopped } from './failures.ts';
import { findUnikernel, type Platform } from './find-unikernel.ts';
import { entriesOf } from './manifest.ts';
import { parseReference } from './reference.ts';
import { Registry } from './registry.ts';
import { RemoteImage } from './remote-image.ts';
import { SharedWork, unlessAborted } from './shared-work.ts';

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
  /** Images on their way, whose room is already taken. */
  readonly #arriving = new Set<ImageRecord>();
  readonly #downloads = new Map<string, Promise<void>>();
  readonly #pulls = new SharedWork();
  /** Of each pull, for everyone who waits on it. */
  readonly #progress = new EventEmitter<Record<string, [PullProgress]>>().setMaxListeners(0);

  constructor(dir: string, options: CacheOptions) {
    this.#dir = dir;
    this.#options = options;
    try {
      this.#folder = new CacheFolder(dir);
      this.#records = this.#folder.readRecords();
      this.#sweep();
    } catch (error) {
      throw diskFailure(error, dir);
    }
  }

  /** Makes `get` succeed. The reference must be by digest. */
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
      throw signal.aborted ? stopped(`The pull of ${reference}`, signal) : diskFailure(error, this.#dir);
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
      throw diskFailure(error, this.#dir);
    }
    const files = entriesOf(record.parts).map(([part, { digest }]) => [part, this.#folder.blobPath(digest)]);
    return { config: { ...record.config }, files: Object.fromEntries(files) };
  }

  /** Whether they are in use is for the caller to check. `sharedBytes` stay, as parts of other images. */
  evict(references: readonly string[], platform: Platform): { evicted: string[]; sharedBytes: number } {
    const evicted = references.filter((reference) => this.#records.has(keyOf(reference, platform)));
    const keys = evicted.map((reference) => keyOf(reference, platform));
    const blobs = keys.flatMap((key) => this.#records.get(key) ?? []).flatMap(blobsOf);
    try {
      this.#drop(keys);
      return { evicted, sharedBytes: bytesOf(blobs.filter((blob) => this.#folder.has(blob))) };
    } catch (error) {
      throw diskFailure(error, this.#dir);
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
    const record = {
      digest: digestIn(image),
      ...(await findUnikernel(new RemoteImage(registry, reference), platform)),
    };
    this.#arriving.add(record);
    try {
      this.#makeRoom(image, record);
      const key = keyOf(image, platform);
      const total = blobsOf(record).reduce((sum, { size }) => sum + size, 0);
      let done = 0;
      for (const [part, content] of entriesOf(record.parts)) {
        const onProgress = (bytes: number): boolean => this.#progress.emit(key, { done: done + bytes, total });
        const blob = { ...content, repository: reference.repository, name: `${part} of ${image}`, onProgress };
        await this.#download(registry, blob, signal);
        done += content.size;
      }
      this.#folder.writeRecord(key, record);
      this.#records.set(key, { ...record, usedAt: Date.now() });
    } finally {
      this.#arriving.delete(record);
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
      .addBlob(blob.digest, (path) => downloadBlob(registry, blob, path))
      .finally(() => this.#downloads.delete(blob.digest));
    const ended = download.catch(() => undefined);
    this.#downloads.set(blob.digest, ended);
    await download;
  }

  /** Evicts nothing unless that makes the image fit. */
  #makeRoom(image: string, record: ImageRecord): void {
    const inUse = new Set([...this.#options.inUse()].map((reference) => reference.split('@')[1]));
    const stored = [...this.#records].map(([key, each]) => ({ ...each, key, blobs: blobsOf(each) }));
    const kept = [...this.#arriving, ...stored.filter(({ digest }) => inUse.has(digest))].flatMap(blobsOf);
    const unused = stored.filter(({ digest }) => !inUse.has(digest));
    const room = { limit: this.#options.limitBytes, capacity: this.#folder.capacity() };
    checkRoom({ image, dir: this.#dir, size: bytesOf(blobsOf(record)), needed: bytesOf(kept), ...room });
    this.#drop(chooseEvictions(unused, kept, Math.min(room.limit, room.capacity)));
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
    this.#folder.removeBlobsExcept([...this.#records.values(), ...this.#arriving].flatMap(blobsOf));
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

/** Without the registry's name, since a copy elsewhere is the same image. */
function keyOf(reference: string, { hypervisor, architecture }: Platform): string {
  return hexOf(digestOf(`${digestIn(reference)} ${hypervisor} ${architecture}`));
}
