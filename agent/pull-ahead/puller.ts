import { setTimeout as sleep } from 'node:timers/promises';
import { EdgetideError, messageOf } from '../../lib/model/errors.ts';
import type { ImageSource } from '../../lib/model/instance.ts';
import {
  type ImageList,
  type ImageReport,
  type ImagesEvent,
  imageKey,
  type WantedImage,
} from '../../lib/model/pull-ahead.ts';
import type { Driver, PullOptions } from '../drivers/driver.ts';
import { Announcer } from './announcer.ts';
import { afterArrival, afterFailure, afterList, type Entry, nextInLine, reportOf } from './schedule.ts';

export type ImageDriver = Pick<Driver, 'runtime' | 'pull'>;

export interface PullerListener {
  announce(event: ImagesEvent): void;
  warn(message: string): void;
}

interface BackgroundPull {
  key: string;
  stop: AbortController;
  ended: Promise<void>;
}

// A stopped pull gives its room in the cache back at once. One that hangs must not hold up a deploy.
const STOP_WAIT_MS = 1000;

/** Pulls the listed images one at a time, whenever no deploy is pulling. The list is kept in memory only. */
export class Puller {
  readonly #drivers: readonly ImageDriver[];
  readonly #listener: PullerListener;
  readonly #announcer: Announcer;
  readonly #deploys = new Set<{ key: string; downloading: boolean }>();
  #entries = new Map<string, Entry>();
  #current: BackgroundPull | undefined;
  #timer: NodeJS.Timeout | undefined;

  constructor(drivers: readonly ImageDriver[], listener: PullerListener) {
    this.#drivers = drivers;
    this.#listener = listener;
    this.#announcer = new Announcer((event) => listener.announce(event));
  }

  want(list: ImageList): void {
    for (const wanted of list.images) this.#driverFor(wanted);
    const before = this.#entries;
    this.#entries = afterList(before, list, performance.now());
    for (const [key, entry] of before) if (!this.#entries.has(key)) this.#announcer.dropped(entry);
    for (const [key, entry] of this.#entries) if (!before.has(key)) this.#announcer.changed(reportOf(entry));
    this.#advance();
  }

  reports(): ImageReport[] {
    return [...this.#entries.values()].map(reportOf);
  }

  /** What a cache must not evict just now. A deploy may push a listed image out, but another listed image may not. */
  imagesToKeep(): string[] {
    return this.#isDeployDownloading() ? [] : [...this.#entries.values()].map(({ image }) => image);
  }

  /** A deploy's own pull. It shares a background pull of the same image, and stops that of any other. */
  async pullNow(driver: ImageDriver, image: string, signal: AbortSignal, options?: PullOptions): Promise<ImageSource> {
    const deploy = { key: imageKey({ runtime: driver.runtime, image }), downloading: false };
    const shared = this.#current?.key === deploy.key ? this.#current : undefined;
    const onDownload = async (): Promise<void> => {
      deploy.downloading = true;
      await this.#stopUnlessShared();
    };
    const pull = (): Promise<ImageSource> => driver.pull({ image }, signal, { ...options, onDownload });
    this.#deploys.add(deploy);
    try {
      const source = await pull().catch(async (error: unknown) => {
        if (!shared || signal.aborted) throw error;
        // The fault may be the background pull's alone, such as an older login.
        await stopAndWait(shared);
        return pull();
      });
      this.#amend(deploy.key, (entry) => afterArrival(entry, performance.now()));
      return source;
    } finally {
      this.#deploys.delete(deploy);
      if (deploy.downloading && driver.runtime !== 'docker') this.#doubtCache();
      this.#advance();
    }
  }

  async close(): Promise<void> {
    this.#entries = new Map();
    clearTimeout(this.#timer);
    if (this.#current) await stopAndWait(this.#current);
  }

  #advance(): void {
    clearTimeout(this.#timer);
    const isUnwanted = this.#current && !this.#entries.has(this.#current.key);
    if (isUnwanted || this.#isDeployDownloading()) void this.#stopUnlessShared();
    if (this.#current || this.#deploys.size > 0) return;
    const next = nextInLine(this.#entries.values());
    if (next) this.#timer = setTimeout(() => this.#begin(next), Math.max(next.dueAt - performance.now(), 0)).unref();
  }

  #begin(entry: Entry): void {
    // The last of them to end calls `#advance` again.
    if (this.#deploys.size > 0) return;
    const stop = new AbortController();
    const ended = this.#pull(entry, stop.signal).finally(() => {
      this.#current = undefined;
      this.#advance();
    });
    this.#current = { key: imageKey(entry), stop, ended };
  }

  async #pull(wanted: Entry, signal: AbortSignal): Promise<void> {
    const key = imageKey(wanted);
    // One that has failed keeps its reason on show until bytes arrive.
    const showPulling = (): void => this.#amend(key, (entry) => ({ ...entry, state: 'pulling', reason: undefined }));
    const onDownload = async (): Promise<void> => (wanted.state === 'failed' ? undefined : showPulling());
    try {
      const options = { access: wanted.access, ahead: true, onDownload, onProgress: showPulling };
      await this.#driverFor(wanted).pull(wanted, signal, options);
      this.#amend(key, (entry) => afterArrival(entry, performance.now()));
    } catch (error) {
      if (signal.aborted) {
        this.#amend(key, (entry) => (entry.state === 'pulling' ? { ...entry, state: 'waiting' } : entry));
        return;
      }
      const reason = messageOf(error);
      if (wanted.failures === 0) this.#listener.warn(`A pull ahead failed, and will be tried again. ${reason}`);
      this.#amend(key, (entry) => afterFailure(entry, reason, performance.now(), Math.random()));
    }
  }

  #isDeployDownloading(): boolean {
    return [...this.#deploys].some(({ downloading }) => downloading);
  }

  async #stopUnlessShared(): Promise<void> {
    const current = this.#current;
    if (current && ![...this.#deploys].some(({ key }) => key === current.key)) await stopAndWait(current);
  }

  /** A deploy may have evicted any unikernel. */
  #doubtCache(): void {
    const dueAt = performance.now();
    for (const [key, { runtime, state }] of this.#entries) {
      if (runtime !== 'docker' && state === 'held') this.#amend(key, (entry) => ({ ...entry, dueAt }));
    }
  }

  #amend(key: string, change: (entry: Entry) => Entry): void {
    const before = this.#entries.get(key);
    if (!before) return;
    const after = change(before);
    this.#entries.set(key, after);
    if (after.state !== before.state || after.reason !== before.reason) this.#announcer.changed(reportOf(after));
  }

  #driverFor({ runtime, image }: WantedImage): ImageDriver {
    const driver = this.#drivers.find((each) => each.runtime === runtime);
    if (driver) return driver;
    const problem = `${image} is for the ${runtime} runtime, which is not enabled on this host.`;
    throw new EdgetideError('invalid', problem, `Start the agent with --runtime ${runtime}.`);
  }
}

async function stopAndWait({ stop, ended }: BackgroundPull): Promise<void> {
  stop.abort();
  await Promise.race([ended, sleep(STOP_WAIT_MS, undefined, { ref: false })]);
}
