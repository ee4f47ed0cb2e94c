import { instantsAt } from '../../../lib/model/time-zone.ts';
import { cellError, type TimeCell } from './cell.ts';

/** Turns the times of `local` cells, which are clock readings, into Unix times. `cells` is the whole column. */
export function placeInZone(path: string, timeZone: string, cells: TimeCell[], local: Set<TimeCell>): void {
  const newestFirst = (cells[0]?.time ?? 0) > (cells.at(-1)?.time ?? 0);
  let previous = -Infinity;
  let repeated: TimeCell | undefined;
  let inOrder = true;
  for (const cell of newestFirst ? cells.toReversed() : cells) {
    const [early, late] = local.has(cell) ? instantsAt(timeZone, cell.time) : [cell.time];
    if (early === undefined) {
      const fault = `never happened in ${timeZone}, whose clocks went forward then`;
      throw cellError(path, cell, fault, 'Give the zone that the file was written in with --time-zone.');
    }
    // Only the order of the rows tells the two passes through autumn's repeated hour apart.
    if (late !== undefined) repeated ??= cell;
    cell.time = late !== undefined && early <= previous ? late : early;
    inOrder &&= cell.time >= previous;
    previous = cell.time;
  }
  if (repeated && !inOrder) {
    const fault = `happened twice in ${timeZone}, and rows out of order do not show which is meant`;
    throw cellError(path, repeated, fault, 'Export the rows in order, or with times in UTC.');
  }
}
