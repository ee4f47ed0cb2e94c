import type { Backtest } from '../result.ts';
import { MAX_COLUMNS, type RowRange } from './columns.ts';

export interface CloseUp extends RowRange {
  heading: string;
}

/** Few enough to tell one row from the next on a phone. */
const ROWS = 90;

/** The worst stretch shows how policies fail, but alone it would give a false idea of the rest. */
export function closeUps(backtest: Backtest): CloseUp[] {
  const { trace, firstScored } = backtest;
  if (trace.rows.length <= 2 * ROWS) return [];
  const around = (row: number): RowRange => {
    const from = Math.max(0, Math.min(Math.max(firstScored, row - ROWS / 2), trace.rows.length - ROWS));
    return { from, to: from + ROWS };
  };
  const shortest = highestRow(backtest, (row) => shortfallAt(backtest, row));
  const worst =
    shortest === undefined
      ? { heading: 'The highest demand', ...around(highestRow(backtest, (row) => demandAt(backtest, row)) ?? 0) }
      : { heading: 'The worst shortfall', ...around(shortest) };
  const ordinary = trace.rows.length > MAX_COLUMNS && ordinaryStretch(backtest, worst);
  return ordinary ? [worst, { heading: 'An ordinary busy stretch', ...ordinary }] : [worst];
}

function demandAt({ trace }: Backtest, row: number): number {
  return trace.rows[row]?.demand ?? 0;
}

function shortfallAt(backtest: Backtest, row: number): number {
  const demand = demandAt(backtest, row);
  return backtest.runs.reduce((sum, run) => sum + Math.max(0, demand - (run.counts[row] ?? 0) * backtest.capacity), 0);
}

function highestRow({ trace, firstScored }: Backtest, measure: (row: number) => number): number | undefined {
  let best: { row?: number; value: number } = { value: 0 };
  for (let row = firstScored; row < trace.rows.length; row++) {
    const value = measure(row);
    if (value > best.value) best = { row, value };
  }
  return best.row;
}

/** Busier than three in four of those with any demand. */
function ordinaryStretch(backtest: Backtest, worst: RowRange): RowRange | undefined {
  const candidates: { from: number; demand: number }[] = [];
  for (let from = backtest.firstScored; from + ROWS <= backtest.trace.rows.length; from += ROWS) {
    let demand = 0;
    for (let row = from; row < from + ROWS; row++) demand += demandAt(backtest, row);
    if (demand > 0 && Math.abs(from - worst.from) >= ROWS) candidates.push({ from, demand });
  }
  const chosen = candidates.sort((a, b) => a.demand - b.demand)[Math.floor(0.75 * (candidates.length - 1))];
  return chosen && { from: chosen.from, to: chosen.from + ROWS };
}
