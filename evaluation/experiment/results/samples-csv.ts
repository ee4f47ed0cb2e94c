import { namesIn } from './labels.ts';
import type { Result, Row, Run } from './result.ts';
import { withUnit } from './words.ts';

type Field = string | number | undefined;

const LEADING = ['run', 'repetition', 'kind', 'time'];
const CHUNK_LENGTH = 2 ** 16;

/** RFC 4180, in pieces that are large enough to write quickly. */
export function* samplesCsv({ runs, quantities }: Result): Generator<string> {
  const labels = namesIn(labelsIn(runs), quantities);
  const metrics = namesIn(valuesIn(runs), quantities);
  let chunk = lineOf(headings([...labels, ...metrics.map((name) => withUnit(name, quantities[name]?.unit))]));
  for (const run of runs) {
    for (const row of rowsOf(run)) {
      chunk += lineOf([
        run.number,
        run.repetition,
        row.kind,
        new Date(row.time).toJSON() ?? undefined,
        ...labels.map((name) => row.labels[name] ?? run.condition[name]),
        ...metrics.map((name) => row.values[name]),
        row.error,
      ]);
      if (chunk.length < CHUNK_LENGTH) continue;
      yield chunk;
      chunk = '';
    }
  }
  yield chunk;
}

function* rowsOf({ rows, ended, error }: Run): Generator<Row> {
  yield* rows;
  if (error !== undefined) yield { kind: 'failure', time: ended, labels: {}, values: {}, error };
}

function* labelsIn(runs: Run[]): Generator<object> {
  for (const { condition, rows } of runs) {
    yield condition;
    for (const row of rows) yield row.labels;
  }
}

function* valuesIn(runs: Run[]): Generator<object> {
  for (const { rows } of runs) for (const row of rows) yield row.values;
}

/** Readers go by name, so one that is taken gets an underscore. */
function headings(names: string[]): string[] {
  const taken = new Set(['error', ...LEADING]);
  for (let name of names) {
    while (taken.has(name)) name += '_';
    taken.add(name);
  }
  return [...[...taken].slice(1), 'error'];
}

function lineOf(fields: Field[]): string {
  return `${fields.map(encode).join()}\r\n`;
}

function encode(field: Field): string {
  if (typeof field !== 'string') return Number.isFinite(field) ? String(field) : '';
  // A spreadsheet would run such text as a formula, quoted or not.
  const text = /^(\s*[=+\-@＝＋－＠]|[\t\r\n])/.test(field) ? `'${field}` : field;
  // Some locales split at semicolons and tabs, which would start a cell in the middle of the text.
  return /[",;\t\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}
