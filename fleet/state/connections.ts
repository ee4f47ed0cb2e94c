import { arrivalsIn, type Connections } from '../../lib/model/agent-wire.ts';
import { topicOf } from '../../lib/model/events.ts';
import type { Instance } from '../../lib/model/instance.ts';
import { sum } from '../../lib/support/counts.ts';

/** One service's connections in one interval, over all its instances. */
export interface ConnectionTally {
  /** Each request counts as one, where they are counted. */
  count: number;
  /** The part of `count` from instances whose requests are counted. */
  requests?: number;
  /** Some instance's connections cannot be counted. */
  uncounted: boolean;
  /** A host that DNS names for it was out of touch for part of the interval. */
  unheard: boolean;
}

type Report = Record<string, Connections | null>;

/** Adds up what agents say of connections and requests, by service and serving site, over the current interval. */
export class ConnectionLog {
  readonly #instance: (id: string) => Instance | undefined;
  /** By instance. */
  readonly #latest = new Map<string, Connections>();
  #tallies = new Map<string, ConnectionTally>();

  constructor(instance: (id: string) => Instance | undefined) {
    this.#instance = instance;
  }

  /** `opened`, `requests` and `errors` are totals since its host was last reached. Undefined if they are not being counted. */
  of(id: string): Connections | undefined {
    return this.#latest.get(id);
  }

  report(host: string, report: Report): void {
    for (const [id, connections] of Object.entries(report)) {
      const instance = this.#instance(id);
      if (instance?.host !== host) continue;
      const tally = this.#tallyOf(topicAt(instance));
      tally.count += connections ? arrivalsIn(connections) : 0;
      if (connections?.requests !== undefined) tally.requests = (tally.requests ?? 0) + connections.requests;
      tally.uncounted ||= connections === null;
      if (connections) this.#latest.set(id, addedTo(this.of(id), connections));
      else this.#latest.delete(id);
    }
  }

  /** Notes instances that clients can still find, on a host that cannot be heard. */
  missed(instances: readonly Instance[]): void {
    for (const instance of instances) this.#tallyOf(topicAt(instance)).unheard = true;
  }

  forget(id: string): void {
    this.#latest.delete(id);
  }

  /** Ends the interval. Long-lived clients, such as WebSockets, open nothing new, so a count is at least the number still connected. */
  take(): Map<string, ConnectionTally> {
    const tallies = this.#tallies;
    this.#tallies = new Map();
    const connected = this.#latest.entries().filter(([, { open }]) => open > 0);
    for (const [topic, own] of Map.groupBy(connected, ([id]) => topicAt(this.#instance(id)))) {
      const tally = tallies.get(topic);
      const open = sum(own.map(([, connections]) => connections.open));
      if (!tally || tally.count >= open) continue;
      tally.count = open;
      if (tally.requests !== undefined)
        tally.requests = sum(own.map(([, { open, requests }]) => (requests === undefined ? 0 : open)));
    }
    return tallies;
  }

  #tallyOf(topic: string): ConnectionTally {
    const tally = this.#tallies.get(topic) ?? { count: 0, uncounted: false, unheard: false };
    this.#tallies.set(topic, tally);
    return tally;
  }
}

function addedTo(total: Connections | undefined, { opened, open, requests, errors }: Connections): Connections {
  return {
    opened: opened + (total?.opened ?? 0),
    open,
    ...(requests !== undefined && { requests: requests + (total?.requests ?? 0) }),
    ...(errors !== undefined && { errors: errors + (total?.errors ?? 0) }),
  };
}

function topicAt(instance: Instance | undefined): string {
  return instance ? topicOf(instance) : '';
}
