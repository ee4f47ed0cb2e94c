import { startsLikeData } from './cell.ts';
import type { TableRow } from './table.ts';

const TIME_NAMES = new Set(['timestamp', 'time', 'date', 'datetime', 'ts', 'epoch']);
const DEMAND_NAMES = new Set(['requests', 'demand', 'count', 'value', 'hits', 'lookups']);
const PLACEHOLDER = /^(|-+|\?|#?n\/?a|nan|null|none|[-+]?inf(inity)?|#[\w/]+[!?])$/i;

export function namesTime(heading: string): boolean {
  return TIME_NAMES.has(plain(heading));
}

export function namesDemand(heading: string): boolean {
  return DEMAND_NAMES.has(plain(heading));
}

/** `Time Stamp (UTC)` becomes `timestamp`. */
function plain(heading: string): string {
  return heading.toLowerCase().replace(/\([^()]{0,30}\)|[^a-z0-9]/g, '');
}

/** The index of the header, above which all rows are titles; -1 when the data starts on the first row. */
export function findHeader(rows: TableRow[]): number {
  const firstData = rows.findIndex(isData);
  const top = firstData < 0 ? rows : rows.slice(0, firstData);
  const named = top.findLastIndex((row) => isHeading(row) && row.cells.some(isKnownName));
  if (named >= 0) return named;
  // With no known name to go by, a row that might be damaged data is data.
  const firstDoubtful = top.findIndex((row) => !isHeading(row) || row.cells.some((cell) => /\s\d+$/.test(cell)));
  return (firstDoubtful < 0 ? top.length : firstDoubtful) - 1;
}

export function namesRemarks(heading: string): boolean {
  return /^(note|remark|comment)s?$/.test(plain(heading));
}

export function isKnownName(heading: string): boolean {
  return namesTime(heading) || namesDemand(heading);
}

/** A title may hold one figure beside its words, as in `Exported,2025-03-01`. */
function isData({ cells }: TableRow): boolean {
  const figures = cells.filter(startsLikeData).length;
  return figures > 1 || (figures === 1 && cells.every((cell) => startsLikeData(cell) || PLACEHOLDER.test(cell)));
}

function isHeading({ cells }: TableRow): boolean {
  return !cells.some(startsLikeData) && !cells.every((cell) => PLACEHOLDER.test(cell));
}
