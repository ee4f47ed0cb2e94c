import { RATIONS_LAPSE_MS } from '../../lib/model/agent-wire.ts';
import type { Ration } from '../../lib/model/load.ts';

/** How long a request may wait for an instance with room. A limit is lifted well before that. */
export const QUEUE_TIMEOUT_MS = 600_000;
const MOST_PATIENCE_MS = QUEUE_TIMEOUT_MS / 2;
// A queue that is shorter than this is a burst, which a new instance clears sooner than clients could move.
const FULL_AFTER_MS = 2000;
// Nothing announces a request until it has ended, so a queue is looked for until a service has been quiet this long.
const WATCH_FOR_MS = 60_000;

/** One service's requests in the proxy. */
export interface Backlog {
  queued: number;
  /** At its instances. */
  open: number;
  /** The instances that take new requests. */
  takers: number;
}

interface Rationed extends Ration {
  queued: number;
  queuedSince?: number;
  isLifted: boolean;
  isFull: boolean;
  usedAt: number;
}

/** Says which limits apply on this host, from the fleet's rations and the queues that they cause. Times are monotonic. */
export class Rations {
  #services = new Map<string, Rationed>();
  #lapsesAt = 0;

  replace(rations: Record<string, Ration>, now: number): void {
    const fresh = { queued: 0, isLifted: false, isFull: false, usedAt: now };
    const entries = Object.entries(rations);
    this.#services = new Map(entries.map(([name, own]) => [name, { ...(this.#services.get(name) ?? fresh), ...own }]));
    this.#lapsesAt = now + RATIONS_LAPSE_MS;
  }

  /** Drops the rations if the fleet has not renewed them. */
  lapse(now: number): void {
    if (now >= this.#lapsesAt) this.#services.clear();
  }

  /** Returns the most requests that one of the service's instances may be given now, if there is a limit. */
  limitOf(service: string): number | undefined {
    const own = this.#services.get(service);
    return own?.isLifted ? undefined : own?.limit;
  }

  /** Whether the service's clients should try another host. */
  isFull(service: string): boolean {
    return this.#services.get(service)?.isFull ?? false;
  }

  /** The queues that were not empty when last seen, by service. */
  get queued(): Record<string, number> {
    return Object.fromEntries(
      [...this.#services].flatMap(([name, { queued }]) => (queued > 0 ? [[name, queued]] : [])),
    );
  }

  /** Returns the services whose queues are worth looking at. */
  watched(now: number): string[] {
    return [...this.#services].flatMap(([name, { usedAt }]) => (now - usedAt < WATCH_FOR_MS ? name : []));
  }

  /** Notes that the service has requests. Returns true if it is now watched, and was not. */
  used(service: string, now: number): boolean {
    const own = this.#services.get(service);
    if (!own) return false;
    const wasQuiet = now - own.usedAt >= WATCH_FOR_MS;
    own.usedAt = now;
    return wasQuiet;
  }

  /** Returns true if the service's limit or fullness has changed. */
  observe(service: string, { queued, open, takers }: Backlog, now: number): boolean {
    const own = this.#services.get(service);
    if (!own) return false;
    const { isLifted, isFull } = own;
    if (queued + open > 0) own.usedAt = now;
    own.queued = queued;
    own.queuedSince = queued > 0 ? (own.queuedSince ?? now) : undefined;
    const queuedMs = now - (own.queuedSince ?? now);
    // A lifted limit has moved the backlog into the instances. It stays lifted while they leave no room.
    own.isLifted = isLifted
      ? queued + open >= own.limit * takers
      : queuedMs >= Math.min(own.patienceMs, MOST_PATIENCE_MS);
    own.isFull = own.isLifted || queuedMs >= FULL_AFTER_MS;
    return own.isLifted !== isLifted || own.isFull !== isFull;
  }
}
