/** A stretch of wall-clock time, in Unix milliseconds. */
export type Period = readonly [from: number, to: number];

/**
 * The periods in which an orchestrator ran, oldest first. A clock that jumps ahead looks just like a stop, so history
 * ages only by these. All time before the first counts too, since seeds lie there.
 */
export type Uptime = readonly Period[];

/** A shorter stop counts as running. It is longer than the hour between two notes, which a crash can lose. */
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
export function reachedTime(uptime: Uptime, now: number): number {
  return Math.max(now, uptime.findLast(([from]) => from <= now)?.[1] ?? now);
}
