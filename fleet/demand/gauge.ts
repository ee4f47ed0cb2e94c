import type { Learned, LoadReport } from '../../lib/model/load.ts';
import { busyOf } from '../../lib/optimizer/load/held.ts';
import { type Load, LoadMeter, type Terms } from '../../lib/optimizer/load/meter.ts';
import { sum } from '../../lib/support/counts.ts';

const READ_MS = { soonest: 100, latest: 1000 };
// A figure that moved with every reading would start a scoreboard's scores again each time.
const RATE_STEP = 1.25;

export function hasLoad({ queued, instances }: LoadReport): boolean {
  return queued > 0 || instances.some(({ inFlight, answered }) => inFlight + answered > 0);
}

export function isWithin(factor: number, a: number, b: number): boolean {
  return a <= factor * b && b <= factor * a;
}

/** The meter of one service in one site, with what says when to read it. Times are monotonic. */
export class Gauge {
  /** The releases that the meter has learned from. */
  readonly releases: string;
  readonly meter: LoadMeter;
  /** The hosts that cannot count the clients of some instance. */
  readonly uncounted: Set<string> = new Set();
  /** By host, its latest report. */
  readonly #reports = new Map<string, LoadReport>();
  /** The hosts that have reported since the last reading. */
  readonly #unread = new Set<string>();
  #last: Load | undefined;
  #readAt: number;
  #steadyRate: number | undefined;

  constructor(releases: string, now: number) {
    this.releases = releases;
    this.meter = new LoadMeter(now);
    this.#readAt = now;
  }

  get learned(): Learned {
    return this.meter.learned;
  }

  /** The learned rate in two digits, which changes only when it is well off. */
  get steadyRate(): number | undefined {
    return this.#steadyRate;
  }

  get hosts(): string[] {
    return [...this.#reports.keys()];
  }

  get hasLoad(): boolean {
    return this.#reports.values().some(hasLoad);
  }

  /** Whether no reading has covered the time until `now`. */
  isBehind(now: number): boolean {
    return now - this.#readAt > READ_MS.latest && this.#unread.size === 0;
  }

  /** Returns how soon to read: once every host has reported, unless a queue cannot wait for that. */
  report(host: string, report: LoadReport, now: number): number | undefined {
    this.meter.report(host, report);
    this.#reports.set(host, report);
    this.#unread.add(host);
    const sinceMs = now - this.#readAt;
    const isRound = this.#unread.size === this.#reports.size || sinceMs >= READ_MS.latest;
    return isRound || report.queued > 0 ? Math.max(READ_MS.soonest - sinceMs, 0) : undefined;
  }

  forget(host: string): void {
    this.meter.forget(host);
    for (const byHost of [this.#reports, this.#unread, this.uncounted]) byHost.delete(host);
  }

  read(ready: number, terms: Terms, now: number): Load {
    this.#last = this.meter.read(ready, terms, now);
    this.#readAt = now;
    this.#unread.clear();
    const { rate } = this.#last.learned;
    if (!rate || !isWithin(RATE_STEP, rate, this.#steadyRate ?? 0))
      this.#steadyRate = rate && Number(rate.toPrecision(2));
    return this.#last;
  }

  /** The last reading, unless it is out of date. */
  recent(now: number): Load | undefined {
    return now - this.#readAt <= 2 * READ_MS.latest ? this.#last : undefined;
  }

  /** The requests that wait at a host: in its proxy, or at an instance that holds more than it is known to work on. */
  waitingAt(host: string): number {
    const { spanMs = 0, queued = 0, instances = [] } = this.#reports.get(host) ?? {};
    const { handled, concurrency = handled } = this.learned;
    const held = instances.map((each) => Math.min(each.inFlight, Math.round(busyOf(each, spanMs))));
    return queued + sum(held.map((count) => Math.max(count - concurrency, 0)));
  }
}
