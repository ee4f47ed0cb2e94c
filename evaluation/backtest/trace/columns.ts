import { plural } from '../../../lib/model/units.ts';
import { type Cell, cellError } from './cell.ts';
import { findHeader, isKnownName } from './header.ts';
import type { Source } from './source.ts';
import type { TableRow } from './table.ts';
import { looksLikeTime } from './time.ts';

export interface Column {
  name: string;
  cells: Cell[];
}

export const LAYOUT = 'Use the two columns timestamp,requests under that header, or one column of numbers.';
const MAX_COLUMNS = 256;

/** `top` is the header, or else the first row. Undefined if the table has no data. */
export function readColumns(source: Source, table: TableRow[]): { top: Cell; columns: Column[] } | undefined {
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

/** Leaves out comments, totals, and the header where files were joined. */
function dataRows({ notes }: Source, rows: TableRow[], header: TableRow | undefined): TableRow[] {
  const skipped: TableRow[] = [];
  const kept = rows.filter((row) => {
    const [first = ''] = row.cells;
    const isAside =
      /^#(\s|$)/.test(first) ||
      (row === rows.at(-1) && isTotal(row)) ||
      (first === header?.cells[0] && row.cells.join() === header.cells.join());
    if (isAside) skipped.push(row);
    return !isAside;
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
