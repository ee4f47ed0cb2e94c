import type { Extent } from '../../charts/plot.ts';
import type { Backtest, Run } from '../result.ts';

/** The rows from `from` up to, but without, `to`. */
export interface RowRange {
  from: number;
  to: number;
}

/** Neighbouring rows drawn as one. `demand` and `capacity` are means over the `known` rows, which are not gaps. */
export interface ChartColumn extends Extent {
  known: number;
  gaps: number;
  demand: number;
  peak: number;
  capacity: number;
  /** The share of the scored demand that was short. It is summed row by row, so no surplus hides a shortfall. */
  unserved: number;
}

/** Bounds the size of the report, however long the trace is. */
const MAX_COLUMNS = 400;
/** Few enough to tell one row from the next on a phone. */
const CLOSE_UP_ROWS = 90;

export function columnsOf(backtest: Backtest, run: Run, { from, to }: RowRange): ChartColumn[] {
  const length = Math.min(MAX_COLUMNS, to - from);
  const edge = (index: number): number => Math.floor((index * (to - from)) / length);
  return Array.from({ length }, (_, index) => ({
    left: edge(index) / (to - from),
    right: edge(index + 1) / (to - from),
    ...mergeRows(backtest, run, { from: from + edge(index), to: from + edge(index + 1) }),
  }));
}

/** Returns a row's late requests, or else its demand above capacity. */
function shortfallAt({ trace, capacity }: Backtest, { counts, late }: Run, row: number): number {
  return late?.[row] ?? Math.max(0, (trace.rows[row]?.demand ?? 0) - (counts[row] ?? 0) * capacity);
}

export function mergeRows(backtest: Backtest, run: Run, { from, to }: RowRange): Omit<ChartColumn, keyof Extent> {
  let [known, peak, demands, capacities, scored, shortfall] = [0, 0, 0, 0, 0, 0];
  for (let row = from; row < to; row++) {
    const demand = backtest.trace.rows[row]?.demand ?? null;
    if (demand === null) continue;
    const capacity = (run.counts[row] ?? 0) * backtest.capacity;
    known++;
    demands += demand;
    capacities += capacity;
    peak = Math.max(peak, demand);
    if (row < backtest.firstScored) continue;
    scored += demand;
    shortfall += shortfallAt(backtest, run, row);
  }
  const means = { demand: demands / (known || 1), capacity: capacities / (known || 1) };
  return { known, gaps: to - from - known, peak, ...means, unserved: shortfall / (scored || 1) };
}

/** The worst stretch shows how policies fail. Alone it would mislead, so a long trace also gets an ordinary one. */
export function closeUps(backtest: Backtest): (RowRange & { heading: string })[] {
  const { trace, firstScored, runs } = backtest;
  const { length } = trace.rows;
  if (length <= 2 * CLOSE_UP_ROWS) return [];
  const demands = Float64Array.from(trace.rows, ({ demand }) => demand ?? 0).fill(0, 0, firstScored);
  const shortfalls = demands.map(
    (demand, row) => demand && runs.reduce((sum, run) => sum + shortfallAt(backtest, run, row), 0),
  );
  const [heading, values] = shortfalls.some(Boolean)
    ? ['The worst shortfall', shortfalls]
    : ['The highest demand', demands];
  const highest = values.indexOf(values.reduce((max, value) => Math.max(max, value)));
  const from = Math.min(Math.max(firstScored, highest - CLOSE_UP_ROWS / 2), length - CLOSE_UP_ROWS);
  const worst = { heading, from, to: from + CLOSE_UP_ROWS };

  const others: { from: number; demand: number }[] = [];
  for (let start = firstScored; start + CLOSE_UP_ROWS <= length; start += CLOSE_UP_ROWS) {
    const demand = demands.subarray(start, start + CLOSE_UP_ROWS).reduce((sum, value) => sum + value);
    if (demand > 0 && Math.abs(start - from) >= CLOSE_UP_ROWS) others.push({ from: start, demand });
  }
  // The ordinary stretch is busier than three in four of those that have any demand.
  const busy = others.sort((a, b) => a.demand - b.demand)[Math.floor(0.75 * (others.length - 1))];
  if (!busy || length <= MAX_COLUMNS) return [worst];
  return [worst, { heading: 'An ordinary busy stretch', from: busy.from, to: busy.from + CLOSE_UP_ROWS }];
}
