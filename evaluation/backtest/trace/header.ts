import { meansGap, startsLikeData } from './cell.ts';
import type { TableRow } from './table.ts';
import { looksLikeTime } from './time.ts';

const TIME_NAMES = new Set(['timestamp', 'time', 'date', 'datetime', 'ts', 'epoch']);
const DEMAND_NAMES = new Set(['requests', 'demand', 'count', 'value', 'hits', 'lookups']);
const DAMAGED_VALUE = /^([-+]?inf(inity)?|#[\w/]+[!?])$/i;

export function namesTime(heading: string): boolean {
  return TIME_NAMES.has(plain(heading));
}

export function namesDemand(heading: string): boolean {
  return DEMAND_NAMES.has(plain(heading));
}

export function namesRemarks(heading: string): boolean {
  return /^(note|remark|comment)s?$/.test(plain(heading));
}

export function isKnownName(heading: string): boolean {
  return namesTime(heading) || namesDemand(heading);
}

/** `Time Stamp (UTC)` becomes `timestamp`. */
function plain(heading: string): string {
  return heading.toLowerCase().replace(/\([^()]{0,30}\)|[^a-z0-9]/g, '');
}

/** The index of the header, above which all rows are titles; -1 when the data starts on the first row. */
export function findHeader(rows: TableRow[]): number {
  const firstData = rows.findIndex((row, index) => isData(row) && !isTitle(row, rows.slice(index + 1, index + 6)));
  const top = firstData < 0 ? rows : rows.slice(0, firstData);
  const named = top.findLastIndex(isNamedHeader);
  if (named >= 0) return named;
  // With no known name to go by, a row that might be damaged data is data.
  const firstDoubtful = top.findIndex((row) => !isHeading(row) || row.cells.some((cell) => /\s\d+$/.test(cell)));
  return (firstDoubtful < 0 ? top.length : firstDoubtful) - 1;
}

/** Grafana heads a column with its series' name, which may be `200` or `10.0.0.1:9100`. */
function isNamedHeader(row: TableRow): boolean {
  const { cells } = row;
  return isHeading(row) ? cells.some(isKnownName) : namesTime(cells[0] ?? '') && !cells.some(looksLikeTime);
}

/** A title may hold one figure beside its words, as in `Exported,2025-03-01`. */
function isData(row: TableRow): boolean {
  const figures = row.cells.filter(startsLikeData).length;
  if (figures === 0 || isNamedHeader(row)) return false;
  return figures > 1 || row.cells.every((cell) => startsLikeData(cell) || isPlaceholder(cell));
}

/** A lone `2025 traffic` or `2025-03-01`, which only the header below it shows to be a title. */
function isTitle({ cells }: TableRow, below: TableRow[]): boolean {
  const [text = '', second] = cells.filter((cell) => cell !== '');
  return second === undefined && !/^[\d.,]+$/.test(text) && below.some(isNamedHeader);
}

function isHeading({ cells }: TableRow): boolean {
  return !cells.some(startsLikeData) && !cells.every(isPlaceholder);
}

function isPlaceholder(text: string): boolean {
  return meansGap(text) || DAMAGED_VALUE.test(text);
}
