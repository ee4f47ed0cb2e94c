import { CsvError, type InfoRecord, parse } from 'csv-parse/sync';
import { cellError, invalid, MAX_TRACE_ROWS, startsLikeData, TOO_LONG_REMEDY, type TraceSource } from './source.ts';
import { looksLikeTime } from './time.ts';

/** The comma comes last because it also appears inside numbers. */
const DELIMITERS = ['\t', ';', '|', ','];
const SAMPLED_LINES = 100;
const SAMPLED_CHARACTERS = 1000;
/** Excel's hint, which Grafana writes too. Some versions put the header on the same line. */
const HINT = /^\s*?"?sep=([^\n"\w])"?(?:\1+(?=\n))?/i;

/** Returns the delimiter, if there are several columns, and the text to parse. Every line keeps its number. */
function findDelimiter(text: string, decimalComma: boolean): { text: string; delimiter: string | undefined } {
  const [hint, hinted] = HINT.exec(text) ?? [];
  const rest = hint ? hint.replace(/[^\n]/g, '') + text.slice(hint.length) : text;
  // Only lines of data are judged, because a title may hold any punctuation.
  const lines = rest
    .split('\n', SAMPLED_LINES)
    .map((line) => line.trimStart().slice(0, SAMPLED_CHARACTERS))
    .filter((line) => line.split(/[\t;|,] */).some(startsLikeData));
  const mostly = (holds: (line: string) => boolean): boolean => 2 * lines.filter(holds).length >= lines.length;
  const separates = (mark: string): boolean => mostly((line) => line.replace(/"[^"]*"/g, '').includes(mark));

  const delimiter = [...(hinted ? [hinted] : []), ...DELIMITERS].find(separates);
  if (delimiter === ',' && decimalComma && mostly((line) => /^[\d.]{1,7}(,\d+)?\s*$/.test(line))) {
    return { text: rest, delimiter: undefined };
  }
  if (delimiter === undefined && mostly(isSpaced)) return { text: spacesToTabs(rest), delimiter: '\t' };
  return { text: rest, delimiter };
}

/** Recognises a time and a number with only spaces between them, as `awk` and `uniq -c` print. */
function isSpaced(line: string): boolean {
  const cells = spacesToTabs(line).split('\t');
  const hasNumber = cells.some((cell) => /^[\d.]+$/.test(cell));
  return hasNumber && cells.length === 2 && cells.some((cell) => looksLikeTime(cell.replaceAll('"', '')));
}

function spacesToTabs(text: string): string {
  return text
    .split('\n')
    .map((line) => {
      const words = line.trim().split(/ +/);
      const countFirst = /^\d{1,8}(\.\d+)?$/.test(words[0] ?? '') && !/^[\d.]{1,8}$/.test(words.at(-1) ?? '');
      const cut = countFirst ? 1 : words.length - 1;
      return words.length < 2 ? line : `${words.slice(0, cut).join(' ')}\t${words.slice(cut).join(' ')}`;
    })
    .join('\n');
}

export type TableRow = { line: number; cells: string[] };
/** A single column has no delimiter. */
type Table = { delimiter: string | undefined; rows: TableRow[] };

export function readTable({ path, options }: TraceSource, content: string): Table {
  const { text, delimiter } = findDelimiter(content, options.decimal === 'comma');
  const rows: TableRow[] = [];
  let lastLine = 0;
  function keep(cells: string[], { lines }: InfoRecord): null {
    lastLine = lines;
    // In a single column, "" is how exporters write a missing value.
    if (delimiter === undefined || cells.some((cell) => cell !== '')) {
      rows.push({ line: lines, cells: cells.map(unwrap) });
    }
    if (rows.length <= MAX_TRACE_ROWS) return null;
    throw invalid(`${path} has more than the limit of ${MAX_TRACE_ROWS} rows for a trace.`, TOO_LONG_REMEDY);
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
