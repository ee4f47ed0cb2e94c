import { CsvError, type InfoRecord, parse } from 'csv-parse/sync';
import { EdgetideError } from '../../../lib/model/errors.ts';
import { cellError } from './cell.ts';
import { findDelimiter } from './delimiter.ts';
import { MAX_TRACE_ROWS, type Source } from './source.ts';

export interface TableRow {
  line: number;
  cells: string[];
}

export interface Table {
  /** Undefined for a single column. */
  delimiter: string | undefined;
  rows: TableRow[];
}

export function readTable({ path, options }: Source, content: string): Table {
  const { text, delimiter } = findDelimiter(content, options.decimal === 'comma');
  const rows: TableRow[] = [];
  let lastLine = 0;
  function keep(cells: string[], { lines }: InfoRecord): null {
    lastLine = lines;
    // In a single column, "" is how exporters write a missing value.
    if (delimiter === undefined || cells.some((cell) => cell !== '')) {
      rows.push({ line: lines, cells: cells.map(unwrap) });
    }
    if (rows.length > MAX_TRACE_ROWS) throw tooManyRows(path);
    return null;
  }
  try {
    parse(text, {
      delimiter: delimiter ?? (options.decimal === 'comma' ? '\t' : ','),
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

/** Spreadsheets keep a value as text by writing '12 or ="12", and East Asian keyboards type １２. */
function unwrap(cell: string): string {
  return cell
    .normalize('NFKC')
    .trim()
    .replace(/^="(.*)"$|^'(\d[^']*)'?$/, '$1$2');
}

function tooManyRows(path: string): EdgetideError {
  return new EdgetideError(
    'invalid',
    `${path} has more than the limit of ${MAX_TRACE_ROWS} rows for a trace.`,
    'Use a shorter period, or sum the demand over longer intervals.',
  );
}
