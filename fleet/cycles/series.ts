import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Range } from '../../lib/model/range.ts';
import { SERIES_COLUMNS, type Series, type SeriesColumn } from '../../lib/model/series.ts';
import type { CycleStore, Step } from '../store/cycles.ts';
import type { Subject } from '../store/history.ts';

/** About 10 ms of reading, between which the loop goes on. */
const INTERVALS_PER_READ = 4000;
const MOST_STARTS = 1000;

/** Steps start at multiples of their length, so that a range that moves with the clock keeps its points. */
export function gridOf({ from, to }: Range, interval: number, points: number): { step: number; time: number[] } {
  const intervalMs = Math.round(interval * 1000);
  const step = Math.ceil((to - from) / (points - 1) / intervalMs) * intervalMs;
  const first = Math.floor(from / step) * step;
  return { step, time: Array.from({ length: Math.ceil((to - first) / step) }, (_, index) => first + index * step) };
}

function shareOf(steps: Step[], part: keyof Step, whole: keyof Step): number | null {
  const sum = (key: keyof Step): number => steps.reduce((total, step) => total + Number(step[key]), 0);
  return sum(whole) > 0 ? sum(part) / sum(whole) : null;
}

export async function readSeries(
  store: CycleStore,
  subject: Subject,
  range: Range,
  { interval, points }: { interval: number; points: number },
): Promise<Series> {
  const { step, time } = gridOf(range, interval, points);
  const stride = Math.ceil((INTERVALS_PER_READ * interval * 1000) / step) * step;
  const steps: Step[] = [];
  for (let from = time[0] ?? range.to; from < range.to; from += stride) {
    if (from !== time[0]) await nextTurn();
    steps.push(...store.steps(subject, { from, to: Math.min(from + stride, range.to) }, step));
  }
  const byStart = new Map(steps.map((found) => [found.start, found]));
  const columns = SERIES_COLUMNS.map((name) => [name, time.map((start) => byStart.get(start)?.[name] ?? null)]);
  const startups = store.startups(subject, range, MOST_STARTS).sort((a, b) => a - b);
  return {
    ...range,
    step,
    time,
    ...(Object.fromEntries(columns) as Pick<Series, SeriesColumn>),
    summary: {
      unserved: shareOf(steps, 'shortfallSum', 'suppliedDemand'),
      forecastError: shareOf(steps, 'errorSum', 'foretoldDemand'),
      startup: startups[(startups.length - 1) >> 1] ?? null,
      starts: startups.length,
    },
  };
}
