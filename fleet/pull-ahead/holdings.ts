import { type ImageReport, type ImagesEvent, imageKey } from '../../lib/model/pull-ahead.ts';

export type Holding = Pick<ImageReport, 'state' | 'reason'>;

// Nearly all are held, and a large fleet has 200,000 of them.
const HELD: Holding = { state: 'held' };

/** What the agents say of the images on their lists. */
export class Holdings {
  readonly #byImage = new Map<string, Map<string, Holding>>();

  /** By host. */
  of(key: string): ReadonlyMap<string, Holding> | undefined {
    return this.#byImage.get(key);
  }

  replace(host: string, reports: ImageReport[]): void {
    for (const key of this.#byImage.keys()) this.#drop(host, key);
    this.amend(host, { changed: reports, dropped: [] });
  }

  amend(host: string, { changed, dropped }: Omit<ImagesEvent, 'type'>): void {
    for (const wanted of dropped) this.#drop(host, imageKey(wanted));
    for (const report of changed) {
      const { state, reason } = report;
      const key = imageKey(report);
      const hosts = this.#byImage.get(key) ?? new Map<string, Holding>();
      this.#byImage.set(key, hosts.set(host, state === 'held' ? HELD : { state, reason }));
    }
  }

  #drop(host: string, key: string): void {
    const hosts = this.#byImage.get(key);
    if (hosts?.delete(host) && hosts.size === 0) this.#byImage.delete(key);
  }
}
