import { type Connections, REPORT_NOW_MS } from '../../lib/model/agent-wire.ts';
import type { Clock } from '../../lib/support/clock.ts';
import { Repeater } from '../../lib/support/repeater.ts';
import { can } from '../drivers/driver.ts';
import type { Supervisor } from '../supervisor.ts';
import { type ConnectionCounter, type Readings, type Tally, tally } from './counter.ts';

const EVERY_MS = 1000;
// Intervals end on whole seconds, so a report just before one leaves few connections to the wrong interval.
const LEAD_MS = 100;
const FAST_EVERY_MS = 100;

interface Parts {
  clock: Clock;
  supervisors(): Supervisor[];
  /** Each counter, and the test of whether an instance is its own. */
  counters: [ConnectionCounter, (supervisor: Supervisor) => boolean][];
  /** An instance whose connections cannot be counted is null. It is called even if there is no instance. */
  report(instances: Record<string, Connections | null>, spanMs: number): void;
}

/** A proxy that passes on plain TCP cannot see which connections the program has accepted, but its runtime may. */
async function addAcceptQueue({ driver, launch }: Supervisor, readings: Readings): Promise<void> {
  const reading = readings.get(launch.id);
  if (!reading?.open || reading.work || reading.unaccepted !== undefined || !can(driver, 'acceptQueue')) return;
  reading.unaccepted = await driver.acceptQueue(launch).catch(() => undefined);
}

/** Reports the connections of every instance that has clients, usually once a second. */
export class ConnectionWatch {
  readonly #parts: Parts;
  readonly #tallies = new Map<string, Tally>();
  readonly #repeater: Repeater;
  #fastUntil = 0;
  #readAt: number;
  #latest: Record<string, Connections | null> = {};

  constructor(parts: Parts) {
    const { clock } = parts;
    const untilNext = (): number => {
      const every = clock.monotonic() < this.#fastUntil ? FAST_EVERY_MS : EVERY_MS;
      return every - ((clock.now() + LEAD_MS) % every);
    };
    this.#parts = parts;
    this.#readAt = clock.monotonic();
    this.#repeater = new Repeater(() => this.#read(), untilNext, clock);
  }

  start(): void {
    void this.#repeater.runSoon();
  }

  /** Counts an instance from now on. The probes of its start were many and overlapped, so they cannot be subtracted. */
  begin(id: string): void {
    this.#tallies.delete(id);
    void this.#repeater.runSoon();
  }

  /** Reports at once, and often for a while, so that a burst of lookups can be checked against connections. */
  reportNow(): void {
    this.#fastUntil = this.#parts.clock.monotonic() + REPORT_NOW_MS;
    void this.#repeater.runSoon();
  }

  /** Resolves after one more report. */
  reportOnce(): Promise<void> {
    return this.#repeater.runSoon();
  }

  open(id: string): number | undefined {
    return this.#latest[id]?.open;
  }

  /** Takes a last reading, in which the counters clear what they kept for instances that are gone. */
  close(): Promise<void> {
    return this.#repeater.stop();
  }

  async #read(): Promise<void> {
    const { clock, supervisors, counters, report } = this.#parts;
    const serving = supervisors().filter(({ record }) => ['ready', 'draining'].includes(record.stage));
    const ended = serving.map(({ probes }) => probes.ended);
    // A network function has no connections of its own.
    const countable = serving.filter(({ record }) => record.spec.health !== 'ping');
    const counting = counters.map(([counter, owns]) =>
      counter.countConnections(countable.filter(owns).map(({ launch }) => launch)).catch((): Readings => new Map()),
    );
    const readings = new Map((await Promise.all(counting)).flatMap((each) => [...each]));
    const spanMs = clock.monotonic() - this.#readAt;
    this.#readAt += spanMs;
    await Promise.all(countable.map((supervisor) => addAcceptQueue(supervisor, readings)));

    this.#latest = {};
    for (const [i, { record, probes }] of serving.entries()) {
      const reading = readings.get(record.id);
      const probing = { begun: probes.begun, overlapped: probes.begun !== ended[i] };
      const counted = reading && tally(this.#tallies.get(record.id), reading, probing);
      if (counted) this.#tallies.set(record.id, counted.tally);
      this.#latest[record.id] = counted?.connections ?? null;
    }
    for (const id of this.#tallies.keys()) if (!readings.has(id)) this.#tallies.delete(id);
    report(this.#latest, Math.ceil(spanMs));
  }
}
