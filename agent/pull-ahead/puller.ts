import { EdgetideError, messageOf } from '../../lib/model/errors.ts';
import type { ImageSource } from '../../lib/model/instance.ts';
import {
  type ImageList,
  type ImageReport,
  type ImagesEvent,
  imageKey,
  type WantedImage,
} from '../../lib/model/pull-ahead.ts';
import { runtimeOf } from '../../lib/model/runtimes.ts';
import { type Cancel, type Ids, RANDOM_IDS, ScopedClock, SYSTEM_CLOCK, within } from '../../lib/support/clock.ts';
import { type Driver, overridden, type PullOptions } from '../drivers/driver.ts';
import { afterArrival, afterFailure, afterList, afterStop, type Entry, nextInLine, reportOf } from './schedule.ts';

type ImageDriver = Pick<Driver, 'runtime' | 'pull'>;

interface Reporter {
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
// Changes are announced in batches, since an agent that restarts finds a thousand images held within a second.
const BATCH_MS = 200;

/** Returns the driver as deploys use it: its pulls go through the puller, which gives them priority. */
export function withPullPriority(driver: Driver, puller: Puller): Driver {
  const pull: Driver['pull'] = (spec, signal, options) =>
    spec.image === undefined ? driver.pull(spec, signal, options) : puller.pullNow(driver, spec.image, signal, options);
  return overridden(driver, { pull });
}

/** Pulls the listed images one at a time, whenever no deploy is pulling. The list is kept in memory only. */
export class Puller {
  readonly #drivers: readonly ImageDriver[];
  readonly #reporter: Reporter;
  readonly #clock: ScopedClock;
  readonly #ids: Ids;
  readonly #deploys = new Set<{ key: string; downloading: boolean }>();
  readonly #unannounced = new Map<string, WantedImage>();
  #entries = new Map<string, Entry>();
  #current: BackgroundPull | undefined;
  #cancelNext: Cancel | undefined;

  constructor(drivers: readonly ImageDriver[], reporter: Reporter, { clock = SYSTEM_CLOCK, ids = RANDOM_IDS } = {}) {
    this.#drivers = drivers;
    this.#reporter = reporter;
    this.#clock = new ScopedClock(clock);
    this.#ids = ids;
  }

  want(list: ImageList): void {
    for (const wanted of list.images) this.#driverFor(wanted);
    const before = this.#entries;
    this.#entries = afterList(before, list, this.#clock.monotonic());
    for (const [key, entry] of [...before, ...this.#entries]) {
      if (before.has(key) !== this.#entries.has(key)) this.#announceSoon(entry);
    }
    this.#advance();
  }

  reports(): ImageReport[] {
    return [...this.#entries.values()].map(reportOf);
  }

  /** The images that a cache must not evict just now. A deploy may push a listed image out; another listed one may not. */
  imagesToKeep(): string[] {
    return this.#isDeployDownloading() ? [] : [...this.#entries.values()].map(({ image }) => image);
  }

  /** Pulls for a deploy. It shares a background pull of the same image, and stops one of any other. */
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
        await this.#stop(shared);
        return pull();
      });
      this.#update(deploy.key, afterArrival);
      return source;
    } finally {
      this.#deploys.delete(deploy);
      if (deploy.downloading && isCached(driver)) this.#recheckCache();
      this.#advance();
    }
  }

  async close(): Promise<void> {
    this.#entries = new Map();
    this.#unannounced.clear();
    this.#cancelNext?.();
    await this.#stop(this.#current);
    this.#clock.stop();
  }

  #advance(): void {
    this.#cancelNext?.();
    const isUnwanted = this.#current && !this.#entries.has(this.#current.key);
    if (isUnwanted || this.#isDeployDownloading()) void this.#stopUnlessShared();
    const next = this.#current || this.#deploys.size > 0 ? undefined : nextInLine(this.#entries.values());
    if (!next) return;
    this.#cancelNext = this.#clock.after(Math.max(next.dueAt - this.#clock.monotonic(), 0), () => this.#begin(next));
  }

  #begin(entry: Entry): void {
    // The last deploy to end calls `#advance` again.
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
    const showPulling = (): void => this.#update(key, (entry) => ({ ...entry, state: 'pulling', reason: undefined }));
    // An image that has failed keeps showing its reason until bytes arrive.
    const onDownload = async (): Promise<void> => (wanted.state === 'failed' ? undefined : showPulling());
    try {
      const options = { access: wanted.access, ahead: true, onDownload, onProgress: showPulling };
      await this.#driverFor(wanted).pull(wanted, signal, options);
      this.#update(key, afterArrival);
    } catch (error) {
      if (signal.aborted) return this.#update(key, afterStop);
      const reason = messageOf(error);
      if (wanted.failures === 0) this.#reporter.warn(`A pull ahead failed, and will be tried again. ${reason}`);
      this.#update(key, (entry, now) => afterFailure(entry, reason, now, parseInt(this.#ids.hex(1), 16) / 255));
    }
  }

  #isDeployDownloading(): boolean {
    return [...this.#deploys].some(({ downloading }) => downloading);
  }

  async #stopUnlessShared(): Promise<void> {
    if (![...this.#deploys].some(({ key }) => key === this.#current?.key)) await this.#stop(this.#current);
  }

  async #stop(pull: BackgroundPull | undefined): Promise<void> {
    pull?.stop.abort();
    if (pull) await within(STOP_WAIT_MS, pull.ended, this.#clock);
  }

  /** A deploy's download may have evicted any image from the agent's cache. */
  #recheckCache(): void {
    for (const [key, entry] of this.#entries) {
      if (isCached(entry) && entry.state === 'held') this.#update(key, (held, dueAt) => ({ ...held, dueAt }));
    }
  }

  #update(key: string, change: (entry: Entry, now: number) => Entry): void {
    const before = this.#entries.get(key);
    if (!before) return;
    const after = change(before, this.#clock.monotonic());
    this.#entries.set(key, after);
    if (after.state !== before.state || after.reason !== before.reason) this.#announceSoon(after);
  }

  #announceSoon({ runtime, image }: WantedImage): void {
    if (this.#unannounced.size === 0) this.#clock.after(BATCH_MS, () => this.#announce());
    this.#unannounced.set(imageKey({ runtime, image }), { runtime, image });
  }

  #announce(): void {
    const changed = [...this.#unannounced.keys()].flatMap((key) => this.#entries.get(key) ?? []).map(reportOf);
    const dropped = [...this.#unannounced].flatMap(([key, wanted]) => (this.#entries.has(key) ? [] : wanted));
    this.#unannounced.clear();
    this.#reporter.announce({ type: 'images', changed, dropped });
  }

  #driverFor({ runtime, image }: WantedImage): ImageDriver {
    const driver = this.#drivers.find((each) => each.runtime === runtime);
    if (driver) return driver;
    const problem = `${image} is for the ${runtime} runtime, which is not enabled on this host.`;
    throw new EdgetideError('invalid', problem, `Start the agent with --runtime ${runtime}.`);
  }
}

function isCached({ runtime }: Pick<WantedImage, 'runtime'>): boolean {
  return runtimeOf(runtime).imageStore === 'cache';
}
