import { DEFAULT_RETENTION_DAYS, MOST_RETENTION_DAYS } from '../../lib/model/interval.ts';
import { DAY_MS } from '../../lib/model/units.ts';
import type { Clock } from '../../lib/support/clock.ts';
import { pause } from '../../lib/support/clock.ts';
import type { Store } from './store/store.ts';

/** A stretch of wall-clock time, in Unix milliseconds. */
export type Period = readonly [from: number, to: number];

/**
 * The periods in which an orchestrator ran, oldest first. A clock that jumps ahead looks just like a stop, so history
 * ages only by these. All time before the first counts too, since seeds lie there.
 */
export type Uptime = readonly Period[];

/** A shorter stop counts as running. Uptime is stored hourly, so a crash can lose up to an hour of it. */
export const SHORT_STOP_MS = 7_200_000;
const MOST_PERIODS = 1000;

/** Adds a run. A period that the clock runs into from before was noted by a clock that was ahead, and is dropped. */
export function withRun(uptime: Uptime, [from, to]: Period): Uptime {
  const others = uptime.filter(([start]) => start <= from || start > to + SHORT_STOP_MS);
  const continued = others.findLast(([start, end]) => start <= from && from <= end + SHORT_STOP_MS);
  const run: Period = continued ? [continued[0], Math.max(continued[1], to)] : [from, to];
  const periods = [...others.filter((period) => period !== continued), run];
  return periods.sort(([a], [b]) => a - b).slice(-MOST_PERIODS);
}

/** How much of the time since history was `kept` milliseconds old does not count towards its age. */
export function stoppedTime(uptime: Uptime, now: number, kept: number): number {
  let [edge, left, stopped] = [now, kept, 0];
  for (const [from, to] of uptime.filter(([start]) => start <= now).reverse()) {
    const end = Math.min(to, edge);
    stopped += edge - end;
    left -= end - from;
    edge = from;
    if (left <= 0) break;
  }
  return stopped;
}

/** The end of the period that `now` is in. It is later than `now` if the clock has gone back. */
function reachedTime(uptime: Uptime, now: number): number {
  return Math.max(now, uptime.findLast(([from]) => from <= now)?.[1] ?? now);
}

const PRUNE_EVERY_MS = 3_600_000;
// The pause between two batches of deletions, in which DNS and the agents are served.
const PAUSE_MS = 5;
const RETENTION_KEY = 'retention/1';
const UPTIME_KEY = 'uptime/1';

/** `days` is null in an upgraded store whose history is longer than the default. */
interface StoredRetention {
  days: number | null;
}

/** Keeps history within its retention: at the start, since a process may not live for an hour, and then hourly. */
export class Retention {
  readonly #store: Store;
  readonly #clock: Clock;
  #given: number | undefined;
  /** In monotonic time: the start of the run that is not yet in the stored uptime. */
  #notedAt: number;

  constructor(store: Store, clock: Clock) {
    this.#store = store;
    this.#clock = clock;
    this.#notedAt = clock.monotonic();
    clock.after(0, () => this.#prune());
  }

  /** The retention given at this start, or else the longer of those last given to this orchestrator and to its leader. */
  get days(): number {
    return this.#known() ?? MOST_RETENTION_DAYS;
  }

  /** To be set in the same turn of the event loop that opens the fleet, which is before the first pruning. */
  set days(days: number | undefined) {
    this.#given = days;
  }

  /** For `Status.warnings`. */
  get warnings(): string[] {
    const now = this.#clock.now();
    const reached = reachedTime(this.#stored() ?? [], now);
    const warnings = [
      this.#known() === undefined &&
        `The history is longer than the default of ${DEFAULT_RETENTION_DAYS} days and no retention is stored, so all of it is kept. ` +
          'Start once with --retention-days to set one.',
      reached > now + SHORT_STOP_MS &&
        `The orchestrator’s clock has gone back from ${new Date(reached).toISOString()} to ${new Date(now).toISOString()}. ` +
          'The history in between is kept, and new counts do not replace it. Check the clock.',
    ];
    return warnings.filter((warning) => warning !== false);
  }

  /**
   * The time before which history is more than `kept` milliseconds old. Time in which the orchestrator did not run does
   * not count, so a clock that is ahead expires nothing early.
   */
  cutoff(now: number, kept: number): number {
    this.#storeRetention();
    return now - kept - stoppedTime(this.#noteUptime(), this.#clock.now(), kept);
  }

  close(): void {
    this.#noteUptime();
  }

  #known(): number | undefined {
    if (this.#given !== undefined) return this.#given;
    const { replica, settings } = this.#store;
    const stored = [replica, settings].map((table) => (table.get(RETENTION_KEY) as StoredRetention | undefined)?.days);
    const given = stored.filter((days) => typeof days === 'number');
    if (given.length > 0) return Math.max(...given);
    return stored.includes(null) ? undefined : DEFAULT_RETENTION_DAYS;
  }

  /** A standby's shared copy is replaced by its leader's, so each orchestrator also keeps its own. */
  #storeRetention(): void {
    const days = this.#given;
    if (days === undefined) return;
    for (const table of [this.#store.replica, this.#store.settings]) {
      const stored = table.get(RETENTION_KEY) as StoredRetention | undefined;
      if (stored?.days !== days) this.#store.record(() => table.set(RETENTION_KEY, { days }));
    }
  }

  #stored(): Uptime | undefined {
    return this.#store.replica.get(UPTIME_KEY) as Uptime | undefined;
  }

  #noteUptime(): Uptime {
    const [now, steady, store] = [this.#clock.now(), this.#clock.monotonic(), this.#store];
    const began = now - Math.round(steady - this.#notedAt);
    const earlier = this.#stored() ?? this.#uptimeOfSamples(began);
    const uptime = withRun(earlier ?? [], [began, now]);
    store.history.finalize(reachedTime(uptime, now));
    // A new standby has yet to copy the samples that show when its fleet ran.
    if (!earlier && now - began < PRUNE_EVERY_MS) return uptime;
    this.#notedAt = steady;
    store.record(() => store.replica.set(UPTIME_KEY, uptime));
    return uptime;
  }

  /** For a store with no uptime yet. Samples that are stamped in the future count only if they follow on from now. */
  #uptimeOfSamples(began: number): Uptime | undefined {
    const { history } = this.#store;
    const past = history.extent(-1, began);
    const continues = history.extent(began - 1, began + SHORT_STOP_MS) !== undefined;
    const period =
      past && continues && past[1] > began - SHORT_STOP_MS ? history.extent(-1, Number.MAX_SAFE_INTEGER) : past;
    return period && [period];
  }

  async #prune(): Promise<void> {
    const batches = this.#store.history.prune(this.cutoff(this.#clock.now(), this.days * DAY_MS));
    // A batch that fails is reported, and ends the generator until the next hour.
    for (let done = false; !done; ) {
      done = true;
      this.#store.record(() => {
        done = batches.next().done === true;
      });
      await pause(PAUSE_MS, undefined, this.#clock);
    }
    this.#clock.after(PRUNE_EVERY_MS, () => this.#prune());
  }
}
