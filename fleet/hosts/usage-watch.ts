import type { Figures } from '../../lib/model/host.ts';
import type { BusyMeasure } from '../../lib/model/profile.ts';
import type { Reading } from '../state/index.ts';

/** What else a reading counts as, given the cores that the instance used during it. */
type BusyMeasureOf = (id: string, cores: number) => BusyMeasure | undefined;

interface Watch {
  /** By instance: its requests, or else connections, when the watch began, and the milliseconds of CPU since. */
  watched: Map<string, { opened: number | undefined; cpu: number }>;
  began: number;
  reports: number;
  /** Where the next watch begins among the host's instances. */
  turn: number;
  at: number;
}

// So that a report costs the same however many instances the host has.
const WATCHED_AT_ONCE = 4;
const REPORTS_PER_READING = 2;
// With fewer, what an instance spends on being idle would pass for the cost of its requests.
const FEWEST_REQUESTS = 10;

/** Turns hosts' running figures into readings of a few instances at a time, each in its turn. */
export class UsageWatch {
  readonly #opened: (id: string) => number | undefined;
  readonly #busyMeasure: BusyMeasureOf;
  readonly #watches = new Map<string, Watch>();

  constructor(opened: (id: string) => number | undefined, busyMeasure: BusyMeasureOf = () => undefined) {
    this.#opened = opened;
    this.#busyMeasure = busyMeasure;
  }

  /** `now` is in monotonic milliseconds. Returns the readings that these figures complete, by instance. */
  report(host: string, usages: Figures['instances'], now: number): [string, Reading][] {
    const watch = this.#watches.get(host);
    if (watch) {
      for (const [id, sums] of watch.watched) sums.cpu += (usages[id]?.cpu ?? Number.NaN) * (now - watch.at);
      watch.at = now;
      if (++watch.reports < REPORTS_PER_READING && watch.watched.size > 0) return [];
    }
    const ids = Object.keys(usages);
    const turn = watch && watch.turn < ids.length ? watch.turn : 0;
    const next = ids.slice(turn, turn + WATCHED_AT_ONCE);
    const watched = new Map(next.map((id) => [id, { opened: this.#opened(id), cpu: 0 }]));
    this.#watches.set(host, { watched, began: now, reports: 0, turn: turn + WATCHED_AT_ONCE, at: now });

    return [...(watch?.watched ?? [])].flatMap(([id, { opened, cpu }]): [string, Reading][] => {
      const usage = usages[id];
      const requests = Number(this.#opened(id)) - Number(opened);
      const perRequest = requests >= FEWEST_REQUESTS && cpu >= 0 ? cpu / requests : undefined;
      if (!usage) return [];
      const reading = { cpu: perRequest, memory: usage.memory, latency: usage.latency };
      const busy = perRequest && this.#busyMeasure(id, cpu / (now - Number(watch?.began)));
      return [[id, busy ? { ...reading, [busy]: perRequest } : reading]];
    });
  }

  forget(host: string): void {
    this.#watches.delete(host);
  }
}
