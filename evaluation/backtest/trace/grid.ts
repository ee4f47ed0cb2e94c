import { intervalStart } from '../../../lib/model/interval.ts';
import { isoTime } from '../../charts/format.ts';
import type { TraceSeries, ValueMeaning } from './series.ts';
import {
  cellError,
  type Demands,
  MAX_TRACE_ROWS,
  placeOf,
  ROWS_REMEDY,
  type TimeCell,
  type TraceSource,
} from './source.ts';

/** The steps that a trace's rows lie on, in milliseconds. */
interface Grid {
  start: number;
  /** Undefined if there is only one time. */
  step: number | undefined;
  length: number;
  indexOf(time: number): number;
}

type Fit = { start: number; step: number };

/** The share of a step that a time may be off: scrapes and cron jobs run late, and a local day may last 23 hours. */
const JITTER_SHARE = 0.1;
const LEAST_STEP_MS = 100;

/** Finds the step that the times follow. `cells` must not be empty. */
export function findGrid(source: TraceSource, cells: TimeCell[]): Grid {
  const times = Float64Array.from(cells, ({ time }) => time)
    .sort()
    .filter((time, index, all) => time !== all[index - 1]);
  const [first = 0, last = 0] = [times[0], times.at(-1)];
  const given = source.options.interval && Math.round(source.options.interval * 1000);
  if (times.length === 1) return { start: first, step: given, length: 1, indexOf: () => 0 };

  const distances = times.slice(1).map((time, index) => time - (times[index] ?? 0));
  const step = commonestDistance(distances);
  // Any times fit a step as fine as their clock, so such a step is no reason to overrule the given interval.
  const isRare = 2 * distances.filter((distance) => distance === step).length < distances.length;
  const isSparse = given && given > step && step <= 1000 && isRare && 2 * times.length * step < last - first;
  const exact = given && step < LEAST_STEP_MS ? undefined : fitStep(times, step, 0);
  const fit = isSparse && exact ? undefined : (exact ?? fitJittered(source, times, distances));
  if (!fit && !given) {
    const index = distances.findIndex((distance) => distance % step !== 0);
    const fault = `is ${(distances[index] ?? 0) / 1000} s after the time before, but the trace's step is ${step / 1000} s`;
    const remedy = `Correct the time, or sum the rows into intervals of one length with --interval SECONDS. ${ROWS_REMEDY}`;
    throw cellError(source.path, cellAt(cells, times[index + 1]), fault, remedy);
  }
  const { start, step: size } = fit ?? { start: intervalStart(first, Number(given) / 1000), step: Number(given) };
  const indexOf = (time: number): number => (fit ? Math.round : Math.floor)((time - start) / size);
  const length = indexOf(last) + 1;
  if (length > MAX_TRACE_ROWS) {
    // Blame whichever end is further from the middle.
    const middle = times[times.length >> 1] ?? 0;
    const fault = `takes the trace past the limit of ${MAX_TRACE_ROWS} intervals, gaps included`;
    const stray = cellAt(cells, middle - first > last - middle ? first : last);
    throw cellError(source.path, stray, fault, 'Correct the time, or split the file there.');
  }
  if (!fit) source.notes.push(`The rows keep no regular step, and are gathered into intervals of ${size / 1000} s.`);
  return { start, step: size, length, indexOf };
}

function fitJittered(source: TraceSource, times: Float64Array, distances: Float64Array): Fit | undefined {
  const typical = median(distances);
  // Try the roundest step first, so that 59 s and 60.003 s both become 60 s.
  for (const unit of [60_000, 5000, 1000, 100]) {
    const step = Math.round(typical / unit) * unit;
    const fit = step > 0 && fitStep(times, step, JITTER_SHARE * step);
    if (!fit) continue;
    source.notes.push(`The times waver, and are moved to steps of ${step / 1000} s from ${isoTime(fit.start)}.`);
    return fit;
  }
  return undefined;
}

function fitStep(times: Float64Array, step: number, tolerance: number): Fit | undefined {
  const offBy = (time: number, start: number): number => time - start - Math.round((time - start) / step) * step;
  const first = times[0] ?? 0;
  const start = tolerance === 0 ? first : first + median(times.map((time) => offBy(time, first)));
  const fits = times.every(
    (time, index) => Math.abs(offBy(time, start)) <= tolerance && time - (times[index - 1] ?? -Infinity) > step / 2,
  );
  return fits ? { start, step } : undefined;
}

/** The step is the commonest distance. With the shortest, one stray row could halve it and make half the trace gaps. */
function commonestDistance(distances: Float64Array): number {
  const counts = new Map<number, number>();
  for (const distance of distances) counts.set(distance, (counts.get(distance) ?? 0) + 1);
  return [...counts].sort(([stepA, countA], [stepB, countB]) => countB - countA || stepA - stepB)[0]?.[0] ?? 0;
}

function median(numbers: Float64Array): number {
  return numbers.toSorted()[(numbers.length - 1) >> 1] ?? 0;
}

function cellAt(cells: TimeCell[], time: number | undefined): TimeCell {
  return cells.find((cell) => cell.time === time) ?? { line: 1, text: '', time: 0 };
}

/** Returns one value for every step of the grid, with a gap for each step that the file lacks. */
export function alignToGrid(source: TraceSource, grid: Grid, series: TraceSeries, { kind }: ValueMeaning): Demands {
  const aligned: Demands = Array(grid.length).fill(null);
  const rowCounts = new Uint32Array(grid.length);
  for (const { cell, value } of oldestFirst(source, series)) {
    const index = grid.indexOf(cell.time);
    const [before = null, rows = 0] = [aligned[index], rowCounts[index]];
    if (value === null) continue;
    if (before === null) aligned[index] = value;
    else if (kind === 'count' && !source.options.isCpu) aligned[index] = before + value;
    else if (kind !== 'counter') aligned[index] = (before * rows + value) / (rows + 1);
    rowCounts[index] = rows + 1;
  }
  return aligned;
}

function oldestFirst(source: TraceSource, series: TraceSeries): { cell: TimeCell; value: number | null }[] {
  const { path, options, notes } = source;
  const { times = [], values } = series;
  const rows = times.map((cell, index) => ({ cell, value: values[index] ?? null }));
  const isBack = (cell: TimeCell, index: number): boolean => cell.time < (times[index - 1]?.time ?? -Infinity);
  const backwards = times.filter(isBack);
  if (backwards[0]) {
    const order = backwards.length === times.length - 1 ? 'newest first' : `out of order from ${placeOf(backwards[0])}`;
    notes.push(`The rows are ${order}, and have been sorted.`);
    rows.sort((a, b) => a.cell.time - b.cell.time);
  }
  let copy: TimeCell | undefined;
  const distinct = rows.filter(({ cell, value }, index) => {
    const previous = rows[index - 1];
    if (previous?.cell.time !== cell.time) return true;
    if (previous.value !== value) {
      const clocks = options.timeZone ? '' : ' If the clocks went back then, add --time-zone.';
      const fault = `repeats the time of ${placeOf(previous.cell)} with another value`;
      throw cellError(path, cell, fault, `Keep one row for each time.${clocks} ${ROWS_REMEDY}`);
    }
    copy ??= cell;
    return false;
  });
  if (copy) notes.push(`Rows that repeat an earlier one, as ${placeOf(copy)} does, are counted once.`);
  return distinct;
}
