import { type Column, isNumeric, LAYOUT, namesDemand, namesRemarks, namesTime, readColumns } from './columns.ts';
import { readDemands } from './numbers.ts';
import { countRows, kindOfRows } from './request-table.ts';
import { chooseSeries, type TraceSeries } from './series.ts';
import { type Cell, cellError, ROWS_REMEDY, type TimeCell, type TraceSource } from './source.ts';
import { readTable } from './table.ts';
import type { CountedRequests } from './tally.ts';
import { looksLikeTime, readTimes } from './time.ts';

/**
 * Returns the chosen series of a table, which has either a column for each series or a column of their names. A table
 * with a row for each request is counted.
 */
export function readCsv(source: TraceSource, text: string): TraceSeries[] | CountedRequests {
  const { rows, delimiter } = readTable(source, text);
  const table = readColumns(source, rows);
  if (!table) return [];
  const { top, columns } = table;
  const refuse = (fault: string, remedy = LAYOUT): Error => cellError(source.path, top, fault, remedy);
  const where = `${source.path}, line ${top.line}`;

  const timeColumns = findTimeColumns(columns);
  const clock = timeColumns.length > 1 ? joinDateAndClock(timeColumns) : timeColumns[0];
  if (!clock && timeColumns.length > 1) throw refuse('has more than one column of times');
  const others = columns.filter((column) => !timeColumns.includes(column) && !namesRemarks(column.name));
  const candidates = demandCandidates(others);
  const named = candidates.filter(({ name }) => namesDemand(name));
  const [demandColumn] = candidates.length === 1 ? candidates : named.length === 1 ? named : [];

  const { values: meaning, series } = source.options;
  const isGuess = clock !== undefined && named.length === 0 && meaning === undefined && series === undefined;
  let read: TimeCell[] | undefined;
  const allTimes = (): TimeCell[] => {
    if (!clock) throw refuse('has no column of times');
    read ??= readTimes(source, clock.cells, clock.name);
    return read;
  };
  // Bare numbers that look like Unix times may be large counts.
  const isBare = columns.length === 1 && /^[\d.,]+$/.test(top.text);
  const kind = isGuess && !isBare ? kindOfRows(others, candidates, allTimes) : 'counts';
  if (meaning === 'rows' || kind === 'requests') return countRows(source, allTimes(), others, delimiter);
  if (candidates.length === 0) throw refuse('does not show which column is the demand', `${LAYOUT} ${ROWS_REMEDY}`);
  if (kind === 'unclear') {
    const remedy = `${ROWS_REMEDY} If a column holds the demand, name it with --series.`;
    throw refuse('does not show whether a row is one request or a count of them', remedy);
  }
  const hint = isGuess ? ROWS_REMEDY : '';
  if (isGuess && demandColumn) {
    const column = demandColumn.name ? JSON.stringify(demandColumn.name) : columns.indexOf(demandColumn) + 1;
    source.notes.push(`Column ${column} is taken for the demand. ${hint}`);
  }

  const labels = others.filter((column) => column !== demandColumn);
  const groups = clock && demandColumn && groupRows(clock, labels);
  if (groups) {
    const { values, per } = readDemands(source, demandColumn.cells, delimiter);
    return chooseSeries(source, where, groups, hint).map(({ name, indices }) => {
      const cells = indices.flatMap((index) => clock.cells[index] ?? []);
      return {
        name,
        times: readTimes(source, cells, clock.name),
        values: indices.map((row) => values[row] ?? null),
        per,
      };
    });
  }

  const isUnchosen = series === undefined;
  if (!clock && isUnchosen) {
    if (delimiter === ',' && columns.length === 2 && columns.every(({ name }) => name === '') && !demandColumn) {
      throw refuse('could be two columns or one number', 'Add --decimal comma, or choose a column with --series.');
    }
    // An unknown column might be a clock that skips rows, or might tell several services apart.
    if (demandColumn && !labels.every(countsRows)) {
      throw refuse('has no column of times', `${LAYOUT} To read one column row by row, name it with --series.`);
    }
  }
  const chosen = demandColumn && isUnchosen ? [demandColumn] : chooseSeries(source, where, candidates, hint);
  const times = clock && allTimes();
  return chosen.map(({ name, cells }) => ({ name, times, ...readDemands(source, cells, delimiter) }));
}

function findTimeColumns(columns: Column[]): Column[] {
  const named = columns.filter(({ name }) => namesTime(name));
  if (named.length > 0) return named;
  return columns.filter(({ name, cells }) => !namesDemand(name) && looksLikeTime(cells[0]?.text ?? ''));
}

function joinDateAndClock(columns: Column[]): Column | undefined {
  const isClock = ({ cells }: Column): boolean => /^\d\d?:\d\d[^/]*$/.test(cells[0]?.text ?? '');
  const clock = columns.find(isClock);
  const date = columns.find(({ cells }) => !cells[0]?.text.includes(':'));
  if (columns.length > 2 || !clock || !date) return undefined;
  const cells = date.cells.map(({ line, text }, row): Cell => ({ line, text: `${text} ${clock.cells[row]?.text}` }));
  return { name: clock.name, cells };
}

function demandCandidates(columns: Column[]): Column[] {
  if (columns.length === 1) return columns;
  const isIndex = (column: Column): boolean => /^(|#|id|index|row|no\.?)$/i.test(column.name) && countsRows(column);
  return columns.filter((column) => namesDemand(column.name) || (isNumeric(column) && !isIndex(column)));
}

/** Groups a long-format table's rows by label. Returns undefined unless times repeat under different labels. */
function groupRows(clock: Column, labels: Column[]): { name: string; indices: number[] }[] | undefined {
  const rows = clock.cells.length;
  if (labels.length === 0 || new Set(clock.cells.map(({ text }) => text)).size > 0.9 * rows) return undefined;
  const groups = Map.groupBy(clock.cells.keys(), (row) => labels.map(({ cells }) => cells[row]?.text).join(' '));
  if (groups.size === 1 || groups.size === rows) return undefined;
  return Array.from(groups, ([name, indices]) => ({ name, indices }));
}

function countsRows({ cells }: Column): boolean {
  return [0, 1].some((start) => cells.every(({ text }, index) => text === String(start + index)));
}
