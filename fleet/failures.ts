import type { Instance } from '../model/instance.ts';
import { afterFailure, afterSuccess, type BackOff, NO_BACK_OFF } from './back-off.ts';

interface ServiceFailures {
  release: string;
  byHost: Map<string, BackOff>;
  latest?: string;
}

/** Keeps each service's back-off per host, from the changes of its instances. A new release starts clean. */
export class Failures {
  readonly #byService = new Map<string, ServiceFailures>();
  readonly #readySince = new Map<string, number>();

  /** `release` is the one that the service should be running. */
  observe(before: Instance | undefined, after: Instance | undefined, release: string | undefined, now: number): void {
    if (before && !after) this.#readySince.delete(before.id);
    if (!after || after.release !== release || after.state === before?.state) return;
    const { id, service, host } = after;
    const failures = this.#of(service, release);
    const state = failures.byHost.get(host) ?? NO_BACK_OFF;
    if (after.state === 'ready') {
      this.#readySince.set(id, now);
      failures.byHost.set(host, afterSuccess(state));
    } else if (after.state === 'failed') {
      const lived = after.readyAt === undefined ? undefined : now - (this.#readySince.get(id) ?? -Infinity);
      failures.byHost.set(host, afterFailure(state, lived, now));
      failures.latest = `${id} failed on ${host}: ${after.reason}`;
    }
  }

  backOff(service: string, release: string, host: string): BackOff {
    return this.#of(service, release).byHost.get(host) ?? NO_BACK_OFF;
  }

  /** The latest failure in words, while any host is still held back by one. */
  latest(service: string, release: string, now: number): string | undefined {
    const { byHost, latest } = this.#of(service, release);
    return [...byHost.values()].some(({ failedStarts, until }) => failedStarts > 0 || until > now) ? latest : undefined;
  }

  /** When the next host may try again. */
  nextRetry(service: string, release: string, now: number): number | undefined {
    const times = [...this.#of(service, release).byHost.values()]
      .map(({ until }) => until)
      .filter((until) => until > now);
    return times.length > 0 ? Math.min(...times) : undefined;
  }

  forget(service: string): void {
    this.#byService.delete(service);
  }

  #of(service: string, release: string): ServiceFailures {
    let failures = this.#byService.get(service);
    if (failures?.release !== release) {
      failures = { release, byHost: new Map() };
      this.#byService.set(service, failures);
    }
    return failures;
  }
}
