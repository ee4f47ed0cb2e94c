import { cellError, placeOf, type TimeCell } from './cell.ts';
import type { Grid } from './grid.ts';
import type { Meaning } from './meaning.ts';
import type { Source } from './source.ts';

type Values = (number | null)[];

/** Gives one value for every step of the grid, with a gap for each that the file lacks. */
export function layOnSteps(source: Source, grid: Grid, times: TimeCell[], values: Values, { kind }: Meaning): Values {
  const laid: Values = Array(grid.length).fill(null);
  const shares = new Uint32Array(grid.length);
  for (const { cell, value } of oldestFirst(source, times, values)) {
    const index = grid.indexOf(cell.time);
    const [before = null, rows = 0] = [laid[index], shares[index]];
    if (value === null) continue;
    if (before === null) laid[index] = value;
    else if (kind === 'count') laid[index] = before + value;
    else if (kind === 'rate') laid[index] = (before * rows + value) / (rows + 1);
    shares[index] = rows + 1;
  }
  return laid;
}

function oldestFirst(
  { path, options, notes }: Source,
  times: TimeCell[],
  values: Values,
): { cell: TimeCell; value: number | null }[] {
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
      throw cellError(path, cell, fault, `Keep one row for each time.${clocks}`);
    }
    copy ??= cell;
    return false;
  });
  if (copy) notes.push(`Rows that repeat an earlier one, as ${placeOf(copy)} does, are counted once.`);
  return distinct;
}
