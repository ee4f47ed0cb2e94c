import { type Cell, cellError } from './cell.ts';
import { findHeader, isKnownName, namesDemand, namesRemarks, namesTime } from './header.ts';
import type { TableRow } from './table.ts';
import { looksLikeTime } from './time.ts';

export interface TraceColumns {
  time?: Cell[];
  demand: Cell[];
}

interface Column {
  heading: string;
  cells: Cell[];
}

const MAX_COLUMNS = 64;
const LAYOUT = 'Use the two columns timestamp,requests under that header, or one column of numbers.';

export function readColumns(path: string, table: TableRow[]): TraceColumns {
  const headerIndex = findHeader(table);
  const rows = table.slice(headerIndex + 1);
  const header = table[headerIndex];
  // An empty field under a title is spacing, not a gap.
  if (header && !header.cells.some(isKnownName) && rows[0]?.cells.join('') === '') rows.shift();
  const first = header ?? rows[0];
  if (first === undefined || rows.length === 0) return { demand: [] };
  const refuse = (fault: string): Error => cellError(path, wholeRow(first), fault, LAYOUT);

  const width = first.cells.findLastIndex((cell) => cell !== '') + 1;
  if (width > MAX_COLUMNS) throw refuse(`has more than ${MAX_COLUMNS} columns`);
  const columns = splitColumns(path, rows, header?.cells ?? [], header ? width : first.cells.length);

  const namedTimes = columns.filter(({ heading }) => namesTime(heading));
  const times = namedTimes.length > 0 ? namedTimes : columns.filter(holdsTimes);
  if (times.length > 1) throw refuse('has more than one column of times');
  const others = columns.filter((column) => column !== times[0] && !namesRemarks(column.heading));
  const [demand, rival] = others.length === 1 ? others : others.filter(({ heading }) => namesDemand(heading));
  if (demand === undefined || rival !== undefined) throw refuse('does not show which column is the demand');
  if (times[0]) return { time: times[0].cells, demand: demand.cells };
  // An unknown column might be a clock that skips rows, or might tell several services apart.
  if (!others.every((column) => column === demand || countsRows(column))) throw refuse('has no column of times');
  return { demand: demand.cells };
}

function splitColumns(path: string, rows: TableRow[], headings: string[], width: number): Column[] {
  for (const row of rows) {
    if (row.cells.length < width || row.cells.slice(width).some((cell) => cell !== '')) {
      const fault = `has ${row.cells.length} field(s) where ${width} are expected`;
      throw cellError(path, wholeRow(row), fault, `${LAYOUT} Write numbers without commas.`);
    }
  }
  return Array.from({ length: Math.min(width, MAX_COLUMNS) }, (_, index) => ({
    heading: headings[index] ?? '',
    cells: rows.map(({ line, cells }) => ({ line, text: cells[index] ?? '' })),
  })).filter(({ heading, cells }) => heading !== '' || cells.some(({ text }) => text !== ''));
}

function holdsTimes({ heading, cells }: Column): boolean {
  return !namesDemand(heading) && looksLikeTime(cells[0]?.text ?? '');
}

function countsRows({ cells }: Column): boolean {
  return [0, 1].some((start) => cells.every(({ text }, index) => text === String(start + index)));
}

function wholeRow({ line, cells }: TableRow): Cell {
  return { line, text: cells.join(',') };
}
