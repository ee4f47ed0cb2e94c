import type { Instance, InstanceSpec } from '../../lib/model/instance.ts';
import type { Room } from '../../lib/optimizer/host-room.ts';
import { backOffMs } from '../../lib/support/back-off.ts';
import { BoundedMap } from '../../lib/support/bounded-map.ts';
import type { Clock } from '../../lib/support/clock.ts';
import type { Catalogue } from './catalogue.ts';
import type { Events } from './events.ts';
import { everySpecOf } from './specs.ts';

/** How one release of a service has been failing on one host. Times are monotonic milliseconds. */
export interface BackOff {
  failedStarts: number;
  earlyDeaths: number;
  until: number;
}

export const NO_BACK_OFF: BackOff = { failedStarts: 0, earlyDeaths: 0, until: 0 };

const FIRST_WAIT_MS = 1000;
const LONGEST_WAIT_MS = 60_000;
const EARLY_DEATH_MS = 10_000;
// A lost instance is replaced at once. Only a run of short lives is a crash loop.
const EARLY_DEATHS_FORGIVEN = 5;

/** `lived` is how long the instance had been ready, or undefined if it never was. */
export function afterFailure(state: BackOff, lived: number | undefined, now: number): BackOff {
  // Ten instances that were started together and fail together are one failure.
  if (now < state.until) return state;
  if (lived === undefined) {
    const failedStarts = state.failedStarts + 1;
    return { ...state, failedStarts, until: now + backOffMs(failedStarts, FIRST_WAIT_MS, LONGEST_WAIT_MS) };
  }
  const earlyDeaths = lived < EARLY_DEATH_MS ? state.earlyDeaths + 1 : 0;
  return {
    ...state,
    earlyDeaths,
    until: now + backOffMs(Math.max(earlyDeaths - EARLY_DEATHS_FORGIVEN, 0), FIRST_WAIT_MS, LONGEST_WAIT_MS),
  };
}

export function afterSuccess(state: BackOff): BackOff {
  return state.failedStarts > 0 ? { ...state, failedStarts: 0, until: 0 } : state;
}

/** After a failed start a host waits, and then tries a single instance before it takes more. */
export function roomAfterFailures(state: BackOff, starting: number, now: number): Room {
  if (now < state.until) return { room: 0, limit: 'is waiting after a failure' };
  return { room: state.failedStarts > 0 ? 1 - starting : Infinity, limit: 'is trying again after a failure' };
}

/** How one service has been failing, per host and release, from the changes of its instances. */
export class Failures {
  /** When an instance last became ready or warm. */
  lastSuccess: number = -Infinity;
  readonly #releases: string[];
  readonly #byHost = new Map<string, BackOff>();
  readonly #readySince = new Map<string, number>();
  #latest: Pick<Instance, 'id' | 'host' | 'reason'> | undefined;

  constructor(specs: readonly InstanceSpec[]) {
    this.#releases = specs.map(({ release }) => release);
  }

  /** False once the service has a new release, which deserves a clean start. */
  concerns(specs: readonly InstanceSpec[]): boolean {
    return specs.map(({ release }) => release).join() === this.#releases.join();
  }

  observe(before: Instance | undefined, after: Instance | undefined, now: number): void {
    if (before && !after) this.#readySince.delete(before.id);
    // A failure's last output can come after its first report.
    if (after?.state === 'failed' && after.id === this.#latest?.id) this.#latest = after;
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
      this.#latest = after;
    }
  }

  backOff(host: string, release: string): BackOff {
    return this.#byHost.get(`${host} ${release}`) ?? NO_BACK_OFF;
  }

  /** The latest failure in words, while any host is still held back by one. */
  latest(now: number): string | undefined {
    const heldBack = [...this.#byHost.values()].some(({ failedStarts, until }) => failedStarts > 0 || until > now);
    const failed = heldBack ? this.#latest : undefined;
    return failed && `${failed.id} failed on ${failed.host}: ${failed.reason}`;
  }

  /** When the next host may try again. */
  nextRetry(now: number): number | undefined {
    const times = [...this.#byHost.values()].map(({ until }) => until).filter((until) => until > now);
    return times.length > 0 ? Math.min(...times) : undefined;
  }
}

const NO_FAILURES = new Failures([]);
const AVOIDED_FOR_MS = 600_000;

/** How every service has been failing. */
export class FailureLog {
  readonly #byService = new Map<string, Failures>();
  /** By service and release, when a start last failed. */
  readonly #failedStarts = new BoundedMap<string, number>(10_000);

  constructor({ services }: Catalogue, events: Events, clock: Clock) {
    const renew = (name: string): void => {
      const entry = services.get(name);
      if (!entry) this.#byService.delete(name);
      else if (!this.of(name).concerns(everySpecOf(entry))) this.#byService.set(name, new Failures(everySpecOf(entry)));
    };
    for (const name of services.keys()) renew(name);
    events.on('service', ({ name }) => renew(name));
    events.on('rollout', renew);
    events.on('instance', ({ service, release, startup }, before, after) => {
      this.#byService.get(service)?.observe(before, after, clock.monotonic());
      if (hasJustFailed(before, after) && !startup) this.#failedStarts.set(`${service} ${release}`, clock.monotonic());
    });
  }

  of(service: string): Failures {
    return this.#byService.get(service) ?? NO_FAILURES;
  }

  /** Whether a start of the release has failed so lately that a goal should choose another build. */
  isAvoided({ service, release }: InstanceSpec, now: number): boolean {
    return now - (this.#failedStarts.get(`${service} ${release}`) ?? -Infinity) <= AVOIDED_FOR_MS;
  }
}

export function hasJustFailed(before: Instance | undefined, after: Instance | undefined): boolean {
  return after?.state === 'failed' && before?.state !== 'failed';
}
