import { cellError } from './cell.ts';
import type { TimeCell } from './time.ts';

/** Gaps included, so that one mistyped year cannot fill the memory. */
export const MAX_TRACE_ROWS = 1_100_000;

interface TimedRow {
  time: number;
  demand: number | null;
}

/** Gives one row for every step from the first time to the last, with a gap for each that the file lacks. */
export function layOnSteps(
  path: string,
  times: TimeCell[],
  demands: (number | null)[],
): { rows: TimedRow[]; interval?: number } {
  const step = commonestStep(path, times);
  const rows: TimedRow[] = [];
  for (const [index, cell] of times.entries()) {
    const previous = rows.at(-1);
    if (previous && step) {
      const missing = countMissing(path, cell, cell.time - previous.time, step, rows.length);
      for (let gap = 1; gap <= missing; gap++) rows.push({ time: previous.time + gap * step, demand: null });
    }
    rows.push({ time: cell.time, demand: demands[index] ?? null });
  }
  return step ? { rows, interval: step / 1000 } : { rows };
}

function countMissing(path: string, cell: TimeCell, distance: number, step: number, rowsSoFar: number): number {
  if (distance % step !== 0) {
    const fault = `is ${distance / 1000} s after the row before, but the trace's step is ${step / 1000} s`;
    throw cellError(path, cell, fault, 'Sum the demand over intervals of one length.');
  }
  if (rowsSoFar + distance / step > MAX_TRACE_ROWS) {
    const fault = `takes the trace past the limit of ${MAX_TRACE_ROWS} intervals, gaps included`;
    throw cellError(path, cell, fault, 'Correct the time, or split the file there.');
  }
  return distance / step - 1;
}

/** Not the shortest: one stray row would then halve the step and turn half the trace into gaps. */
function commonestStep(path: string, times: TimeCell[]): number | undefined {
  const counts = new Map<number, number>();
  for (const [index, cell] of times.entries()) {
    const previous = times[index - 1];
    if (previous === undefined) continue;
    const distance = cell.time - previous.time;
    if (distance === 0) {
      throw cellError(path, cell, `repeats the time of line ${previous.line}`, 'Keep one row for each interval.');
    }
    if (distance < 0) {
      const remedy = 'Sort the rows oldest first, and use UTC if the clocks changed.';
      throw cellError(path, cell, `is earlier than the time on line ${previous.line}`, remedy);
    }
    counts.set(distance, (counts.get(distance) ?? 0) + 1);
  }
  return [...counts].sort(([stepA, countA], [stepB, countB]) => countB - countA || stepA - stepB)[0]?.[0];
}
