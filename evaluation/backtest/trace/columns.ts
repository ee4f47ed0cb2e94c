import { plural } from '../../../lib/model/units.ts';
import { type Cell, cellError, meansGap, startsLikeData, type TraceSource } from './source.ts';
import type { TableRow } from './table.ts';
import { looksLikeTime } from './time.ts';

const TIME_NAMES = new Set(['timestamp', 'time', 'date', 'datetime', 'ts', 'epoch']);
const DEMAND_NAMES = new Set(['requests', 'demand', 'count', 'value', 'hits', 'lookups']);
const DAMAGED_VALUE = /^([-+]?inf(inity)?|#[\w/]+[!?])$/i;

export const namesTime = (heading: string): boolean => TIME_NAMES.has(normalizeHeading(heading));
export const namesDemand = (heading: string): boolean => DEMAND_NAMES.has(normalizeHeading(heading));
export const namesRemarks = (heading: string): boolean => /^(note|remark|comment)s?$/.test(normalizeHeading(heading));
const isKnownName = (heading: string): boolean => namesTime(heading) || namesDemand(heading);

/** `Time Stamp (UTC)` becomes `timestamp`. */
export function normalizeHeading(heading: string): string {
  return heading.toLowerCase().replace(/\([^()]{0,30}\)|[^a-z0-9]/g, '');
}

/** Returns the index of the header, or -1 if data starts on the first row. The rows above the header are titles. */
function findHeader(rows: TableRow[]): number {
  const firstData = rows.findIndex((row, index) => isData(row) && !isTitle(row, rows.slice(index + 1, index + 6)));
  const top = firstData < 0 ? rows : rows.slice(0, firstData);
  const named = top.findLastIndex(isNamedHeader);
  if (named >= 0) return named;
  // If no heading has a known name, a row that might be damaged data is treated as data.
  const firstPossibleData = top.findIndex((row) => !isHeading(row) || row.cells.some((cell) => /\s\d+$/.test(cell)));
  return (firstPossibleData < 0 ? top.length : firstPossibleData) - 1;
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

/** Recognises a lone `2025 traffic` or `2025-03-01` as a title, if a header follows it. */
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

export type Column = { name: string; cells: Cell[] };

export function isNumeric({ cells }: Column): boolean {
  return startsLikeData(cells.find(({ text }) => !meansGap(text))?.text ?? '');
}

export const LAYOUT = 'Use the two columns timestamp,requests under that header, or one column of numbers.';
const MAX_COLUMNS = 256;

/** Returns the columns and, as `top`, the header or else the first row. Returns undefined if the table has no data. */
export function readColumns(source: TraceSource, table: TableRow[]): { top: Cell; columns: Column[] } | undefined {
  const headerIndex = findHeader(table);
  const header = table[headerIndex];
  const below = table[headerIndex + 1];
  const units = header && below && isUnits(below) ? below : undefined;
  const rows = dataRows(source, table.slice(headerIndex + (units ? 2 : 1)), header);
  // An empty field under a title is spacing, not a gap.
  if (header && !header.cells.some(isKnownName) && rows[0]?.cells.join('') === '') rows.shift();
  const [firstRow] = rows;
  if (firstRow === undefined) return undefined;
  // A lone title says nothing about the columns below it.
  const isTitle = header?.cells.length === 1 && firstRow.cells.length > 1 && !header.cells.some(isKnownName);
  const names = isTitle ? undefined : header?.cells;
  const top = wholeRow(names && header ? header : firstRow);
  const width = names ? names.findLastIndex((cell) => cell !== '') + 1 : firstRow.cells.length;
  if (width > MAX_COLUMNS) throw cellError(source.path, top, `has more than ${MAX_COLUMNS} columns`, LAYOUT);

  for (const row of rows) {
    if (row.cells.length >= width && row.cells.slice(width).every((cell) => cell === '')) continue;
    const fault = `has ${plural(row.cells.length, 'field')} where ${width} are expected`;
    const commas = width === 1 ? 'For decimal commas, add --decimal comma.' : 'Quote any field that has a comma.';
    throw cellError(source.path, wholeRow(row), fault, row.cells.length > width ? `${LAYOUT} ${commas}` : LAYOUT);
  }
  const columns = Array.from({ length: width }, (_, index) => ({
    name: (names?.[index] ?? '') + (units?.cells[index] ? ` (${units.cells[index]})` : ''),
    cells: rows.map(({ line, cells }) => ({ line, text: cells[index] ?? '' })),
  }));
  return { top, columns: columns.filter(({ name, cells }) => name !== '' || cells.some(({ text }) => text !== '')) };
}

/** Leaves out comments, totals, and the repeated headers of files that were joined. */
function dataRows({ notes }: TraceSource, rows: TableRow[], header: TableRow | undefined): TableRow[] {
  const skipped: TableRow[] = [];
  const kept = rows.filter((row) => {
    const [first = ''] = row.cells;
    const isSkipped =
      /^#(\s|$)/.test(first) ||
      (row === rows.at(-1) && isTotal(row)) ||
      (first === header?.cells[0] && row.cells.join() === header.cells.join());
    if (isSkipped) skipped.push(row);
    return !isSkipped;
  });
  const [first] = skipped;
  if (first)
    notes.push(`Skipped ${plural(skipped.length, 'line')} of comments, totals or headings, from line ${first.line}.`);
  return kept;
}

function isUnits({ cells }: TableRow): boolean {
  return cells.length > 1 && !cells.some((cell) => /\d/.test(cell));
}

function isTotal({ cells }: TableRow): boolean {
  return cells.some((cell) => /^(grand )?(total|sum):?$/i.test(cell)) && !cells.some(looksLikeTime);
}

function wholeRow({ line, cells }: TableRow): Cell {
  return { line, text: cells.join(',') };
}
