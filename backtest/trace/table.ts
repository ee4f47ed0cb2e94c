import { CsvError, type InfoRecord, parse } from 'csv-parse/sync';
import { EdgetideError } from '../../model/errors.ts';
import { cellError, startsLikeData } from './cell.ts';

export interface TableRow {
  line: number;
  cells: string[];
}

export interface Table {
  /** Undefined for a single column. */
  delimiter: string | undefined;
  rows: TableRow[];
}

/** The comma comes last because it also appears inside numbers. */
const DELIMITERS = ['\t', ';', '|', ','];
const SAMPLED_LINES = 100;

export function readTable(path: string, text: string, maxRows: number): Table {
  const delimiter = findDelimiter(text);
  const rows: TableRow[] = [];
  let lastLine = 0;
  function keep(cells: string[], { lines }: InfoRecord): null {
    lastLine = lines;
    // In a single column, "" is how exporters write a missing value.
    if (delimiter === undefined || cells.some((cell) => cell !== '')) {
      rows.push({ line: lines, cells: cells.map((cell) => cell.trim()) });
    }
    if (rows.length > maxRows) throw tooManyRows(path, maxRows);
    return null;
  }
  try {
    parse(text, {
      delimiter: delimiter ?? ',',
      record_delimiter: '\n',
      trim: true,
      skip_empty_lines: true,
      relax_column_count: true,
      relax_quotes: true,
      on_record: keep,
    });
  } catch (error) {
    if (!(error instanceof CsvError)) throw error;
    const lines = text.split('\n');
    const index = lines.findIndex((line, at) => at >= lastLine && line.includes('"'));
    const cell = { line: index + 1, text: lines[index] ?? '' };
    throw cellError(path, cell, 'has a stray quotation mark', 'Put quotes around whole fields, or remove them.');
  }
  return { delimiter, rows };
}

/** Judged from lines of data, since a title may hold any punctuation. */
function findDelimiter(text: string): string | undefined {
  const lines = text
    .split('\n', SAMPLED_LINES)
    .map((line) => line.trimStart())
    .filter((line) => line.split(/[\t;|,] */).some(startsLikeData))
    .map((line) => line.replace(/"[^"]*"/g, ''));
  return DELIMITERS.find((delimiter) => 2 * lines.filter((line) => line.includes(delimiter)).length >= lines.length);
}

function tooManyRows(path: string, maxRows: number): EdgetideError {
  return new EdgetideError(
    'invalid',
    `${path} has more than the limit of ${maxRows} rows for a trace.`,
    'Use a shorter period, or sum the demand over longer intervals.',
  );
}
