import type { Instance, InstanceSpec } from '../lib/model/instance.ts';
import { afterFailure, afterSuccess, type BackOff, NO_BACK_OFF } from './back-off.ts';

/** How one service has been failing, per host and release, from the changes of its instances. */
export class Failures {
  /** When an instance last became ready or warm. */
  lastSuccess: number = -Infinity;
  readonly #releases: string[];
  readonly #byHost = new Map<string, BackOff>();
  readonly #readySince = new Map<string, number>();
  #latest: string | undefined;

  constructor(specs: readonly InstanceSpec[]) {
    this.#releases = specs.map(({ release }) => release);
  }

  /** False once the service has a new release, which deserves a clean start. */
  concerns(specs: readonly InstanceSpec[]): boolean {
    return specs.map(({ release }) => release).join() === this.#releases.join();
  }

  observe(before: Instance | undefined, after: Instance | undefined, now: number): void {
    if (before && !after) this.#readySince.delete(before.id);
    if (!after || !this.#releases.includes(after.release) || after.state === before?.state) return;
    const { id, host, release } = after;
    // Coming back into rotation is no start.
    if (before?.state === 'unready' && after.state === 'ready') return;
    if (after.state === 'ready' || after.state === 'warm') {
      this.lastSuccess = now;
      this.#readySince.set(id, now);
      this.#byHost.set(`${host} ${release}`, afterSuccess(this.backOff(host, release)));
    } else if (after.state === 'failed') {
      const lived = after.startup === undefined ? undefined : now - (this.#readySince.get(id) ?? -Infinity);
      this.#byHost.set(`${host} ${release}`, afterFailure(this.backOff(host, release), lived, now));
      this.#latest = `${id} failed on ${host}: ${after.reason}`;
    }
  }

  backOff(host: string, release: string): BackOff {
    return this.#byHost.get(`${host} ${release}`) ?? NO_BACK_OFF;
  }

  /** The latest failure in words, while any host is still held back by one. */
  latest(now: number): string | undefined {
    const heldBack = [...this.#byHost.values()].some(({ failedStarts, until }) => failedStarts > 0 || until > now);
    return heldBack ? this.#latest : undefined;
  }

  /** When the next host may try again. */
  nextRetry(now: number): number | undefined {
    const times = [...this.#byHost.values()].map(({ until }) => until).filter((until) => until > now);
    return times.length > 0 ? Math.min(...times) : undefined;
  }
}
