import type { Backtest, Run } from '../result.ts';
import type { Span } from './chart/shapes.ts';

/** The rows from `from` up to, but without, `to`. */
export interface RowRange {
  from: number;
  to: number;
}

/** Neighbouring rows drawn as one. Means are over the rows that are not gaps. */
export interface ChartColumn extends Span {
  known: number;
  gaps: number;
  demand: number;
  peak: number;
  capacity: number;
  /** The share of the scored demand that was above capacity, row by row, so no surplus hides a shortfall. */
  unserved: number;
}

/** Bounds the file, whatever the length of the trace. */
export const MAX_COLUMNS = 400;

export function columnsOf(backtest: Backtest, run: Run, { from, to }: RowRange): ChartColumn[] {
  const length = Math.min(MAX_COLUMNS, to - from);
  const edge = (index: number): number => Math.floor((index * (to - from)) / length);
  return Array.from({ length }, (_, index) => ({
    left: edge(index) / (to - from),
    right: edge(index + 1) / (to - from),
    ...merge(backtest, run, { from: from + edge(index), to: from + edge(index + 1) }),
  }));
}

export function merge(backtest: Backtest, { counts }: Run, { from, to }: RowRange): Omit<ChartColumn, keyof Span> {
  const sums = { known: 0, demand: 0, capacity: 0, scored: 0, short: 0 };
  let peak = 0;
  for (let row = from; row < to; row++) {
    const demand = backtest.trace.rows[row]?.demand ?? null;
    if (demand === null) continue;
    const capacity = (counts[row] ?? 0) * backtest.capacity;
    sums.known++;
    sums.demand += demand;
    sums.capacity += capacity;
    peak = Math.max(peak, demand);
    if (row < backtest.firstScored) continue;
    sums.scored += demand;
    sums.short += Math.max(0, demand - capacity);
  }
  return {
    known: sums.known,
    gaps: to - from - sums.known,
    demand: sums.demand / (sums.known || 1),
    peak,
    capacity: sums.capacity / (sums.known || 1),
    unserved: sums.short / (sums.scored || 1),
  };
}
