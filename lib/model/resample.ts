import { intervalStart } from './interval.ts';

/** Demand in consecutive intervals of one length. Null is a gap. */
export interface DemandRun {
  /** In Unix milliseconds. */
  start: number;
  /** In seconds. */
  interval: number;
  demand: (number | null)[];
}

export function endOf({ start, interval, demand }: DemandRun): number {
  return start + demand.length * Math.round(interval * 1000);
}

/**
 * Returns the demand between two times, taking each row's demand as evenly spread. If gaps hide up to half of the span,
 * the rest stands for the whole. If they hide more, it returns null.
 */
export function demandBetween({ start, interval, demand }: DemandRun, from: number, to: number): number | null {
  const step = Math.round(interval * 1000);
  let [total, known] = [0, 0];
  for (let row = Math.max(0, Math.floor((from - start) / step)); row < demand.length; row++) {
    const overlap = Math.min(to, start + (row + 1) * step) - Math.max(from, start + row * step);
    if (overlap <= 0) break;
    const value = demand[row] ?? null;
    if (value === null) continue;
    total += value * (overlap / step);
    known += overlap;
  }
  return 2 * known >= to - from ? total * ((to - from) / known) : null;
}

/** Returns the whole intervals of another length that a run covers. They start at multiples of that length. */
export function wholeIntervals(run: DemandRun, interval: number): { start: number; length: number } {
  const step = Math.round(interval * 1000);
  const start = intervalStart(run.start + step - 1, interval);
  return { start, length: Math.max(0, Math.floor((endOf(run) - start) / step)) };
}

/** Counts add up over an interval, where CPU is averaged. */
export function resample(run: DemandRun, interval: number, isCpu = false): DemandRun {
  const step = Math.round(interval * 1000);
  const { start, length } = wholeIntervals(run, interval);
  const demand = Array.from({ length }, (_, row) => demandBetween(run, start + row * step, start + (row + 1) * step));
  const scale = isCpu ? run.interval / interval : 1;
  return { start, interval, demand: demand.map((value) => (value === null ? null : value * scale)) };
}
