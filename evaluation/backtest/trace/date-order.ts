import { type Cell, cellError } from './cell.ts';
import type { DateReadings } from './date.ts';
import { DATE_ORDERS, type DateOrder } from './options.ts';
import type { Source } from './source.ts';

export interface DatedCell {
  cell: Cell;
  dates: DateReadings;
  clock: number;
}

const DAY_MS = 86_400_000;
const WORDS: Record<DateOrder, string> = { dmy: 'day first', mdy: 'month first', ymd: 'year first' };

/** The order of day, month and year that the column as a whole shows. */
export function settleDateOrder({ path, options, notes }: Source, cells: DatedCell[]): DateOrder {
  let orders: DateOrder[] = options.dateOrder ? [options.dateOrder] : [...DATE_ORDERS];
  for (const { cell, dates } of cells) {
    const [before = 'ymd'] = orders;
    orders = orders.filter((order) => order in dates);
    if (orders.length > 0) continue;
    const [cause, remedy] = options.dateOrder
      ? ['--date-order says', 'Correct the date or the option.']
      : ['the lines above are', 'Write all dates in one order.'];
    throw cellError(path, cell, `is not a date when read ${WORDS[before]}, as ${cause}`, remedy);
  }
  const [first = 'ymd'] = orders;
  const doubtful = cells.find(({ dates }) => orders.some((order) => dates[order] !== dates[first]));
  if (!doubtful) return first;

  // 01/03 23:59 runs on into 02/03 00:00 in one order, and jumps a month in the other.
  const [unbroken, rival] = orders.filter((order) => longestJump(cells, order) < DAY_MS);
  if (unbroken && !rival) {
    notes.push(`Dates are read ${WORDS[unbroken]}, the only order in which the days follow one another.`);
    return unbroken;
  }
  const fault = `could be ${orders.map((order) => WORDS[order]).join(' or ')}, and no other line settles it`;
  throw cellError(path, doubtful.cell, fault, `Add ${orders.map((order) => `--date-order ${order}`).join(' or ')}.`);
}

function longestJump(cells: DatedCell[], order: DateOrder): number {
  const times = Float64Array.from(cells, ({ dates, clock }) => (dates[order] ?? 0) + clock).sort();
  return times.reduce((longest, time, index) => Math.max(longest, time - (times[index - 1] ?? time)), 0);
}
