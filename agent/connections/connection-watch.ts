import { type Connections, HURRY_MS } from '../../lib/model/agent-wire.ts';
import { Repeater } from '../../lib/support/repeater.ts';
import type { Supervisor } from '../supervisor.ts';
import type { ConnectionCounter, ConnectionReading } from './counter.ts';
import { type Tally, tally } from './tally.ts';

const EVERY_MS = 1000;
// Intervals end on whole seconds, so a report just before one leaves few connections to the wrong interval.
const LEAD_MS = 100;
const HURRIED_EVERY_MS = 100;

export interface Watched {
  supervisors(): Supervisor[];
  /** Each counter, and whether an instance is its own. */
  counters: [ConnectionCounter, (supervisor: Supervisor) => boolean][];
  /** Null for an instance whose connections cannot be counted. */
  report(instances: Record<string, Connections | null>, spanMs: number): void;
}

/** Reports the connections of every instance that has clients, once a second unless it is hurried. */
export class ConnectionWatch {
  readonly #watched: Watched;
  readonly #tallies = new Map<string, Tally>();
  readonly #repeater: Repeater;
  #hurriedUntil = 0;
  #readAt: number = performance.now();
  #latest: Record<string, Connections | null> = {};

  constructor(watched: Watched) {
    this.#watched = watched;
    const untilNext = (): number => {
      const every = performance.now() < this.#hurriedUntil ? HURRIED_EVERY_MS : EVERY_MS;
      return every - ((Date.now() + LEAD_MS) % every);
    };
    this.#repeater = new Repeater(() => this.#read(), untilNext);
  }

  start(): void {
    void this.#repeater.runSoon();
  }

  /** Counts from now on. The probes of a start are many and overlap, so they cannot be subtracted. */
  begin(id: string): void {
    this.#tallies.delete(id);
    void this.#repeater.runSoon();
  }

  /** For a while, so that a burst of lookups can be checked against connections at once. */
  hurry(): void {
    this.#hurriedUntil = performance.now() + HURRY_MS;
    void this.#repeater.runSoon();
  }

  open(id: string): number | undefined {
    return this.#latest[id]?.open;
  }

  /** After a last reading, in which the counters clear away what they kept for instances that are gone. */
  close(): Promise<void> {
    return this.#repeater.stop();
  }

  async #read(): Promise<void> {
    const serving = this.#watched.supervisors().filter(({ record }) => ['ready', 'draining'].includes(record.stage));
    const ended = serving.map(({ probes }) => probes.ended);
    // A network function has no connections of its own.
    const countable = serving.filter(({ record }) => record.spec.health !== 'ping');
    const byCounter = await Promise.all(
      this.#watched.counters.map(([counter, owns]) =>
        counter
          .countConnections(countable.filter(owns).map(({ launch }) => launch))
          .catch(() => new Map<string, ConnectionReading>()),
      ),
    );
    const readings = new Map(byCounter.flatMap((each) => [...each]));

    const spanMs = performance.now() - this.#readAt;
    this.#readAt += spanMs;
    this.#latest = {};
    for (const [i, { record, probes }] of serving.entries()) {
      const reading = readings.get(record.id);
      const probing = { begun: probes.begun, overlapped: probes.begun !== ended[i] };
      const counted = reading && tally(this.#tallies.get(record.id), reading, probing);
      if (counted) this.#tallies.set(record.id, counted.tally);
      this.#latest[record.id] = counted?.connections ?? null;
    }
    for (const id of this.#tallies.keys()) if (!readings.has(id)) this.#tallies.delete(id);
    if (serving.length > 0) this.#watched.report(this.#latest, Math.ceil(spanMs));
  }
}
