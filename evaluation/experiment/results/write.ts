import { mkdir } from 'node:fs/promises';
import { join } from 'node:path';
import { codeOf, EdgetideError, messageOf } from '../../../lib/model/errors.ts';
import { replaceFile } from '../../../lib/support/replace-file.ts';
import { reportHtml } from '../report.ts';
import { withUnit } from './quantities.ts';
import { namesIn, type Result, type SampleRow } from './result.ts';
import { pointsOf, type Summary, summarize } from './summary.ts';

type Field = string | number | undefined;

const LEADING = ['run', 'repetition', 'kind', 'time'];
/** The CSV is yielded in pieces of this length, which are large enough to write quickly. */
const CHUNK_LENGTH = 2 ** 16;

/**
 * The file is RFC 4180 CSV in UTF-8. It has a header and a line for each observation, from warm-ups and failed
 * runs too. A field that does not apply is empty. The columns are, in order:
 *
 * - `run` counts from 1, in the order in which the runs ran.
 * - `repetition` counts from 1, and is 0 for a warm-up.
 * - `kind` says what was observed, such as `request`. A failed run ends with a line of the kind `failure`.
 * - `time` is in ISO 8601, in UTC, to the millisecond.
 * - Each label has a column under its name.
 * - Each metric has a column under its name and unit, such as `download (ms)`.
 * - `error` says why the observation or the run failed.
 *
 * Text that a spreadsheet would run as a formula gets an apostrophe in front. That is text which starts with
 * `=`, `+`, `-`, `@`, a tab or a line break. A column whose name is taken gets an underscore after it.
 */
export function* samplesCsv({ runs, quantities }: Result): Generator<string> {
  const rows = runs.flatMap((run) => run.rows);
  const labels = namesIn([...runs.map((run) => run.condition), ...rows.map((row) => row.labels)], quantities);
  const metrics = namesIn(
    rows.map((row) => row.values),
    quantities,
  );
  let chunk = lineOf(headings([...labels, ...metrics.map((name) => withUnit(name, quantities[name]?.unit))]));
  for (const run of runs) {
    const failure: SampleRow = { kind: 'failure', time: run.ended, labels: {}, values: {}, error: run.error };
    for (const row of run.error === undefined ? run.rows : [...run.rows, failure]) {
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

/** Programs find columns by name, so a name that is already taken gets an underscore. */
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

/** Writes the three files and returns their paths. The raw data goes first, because the rest can be derived from it. */
export async function writeResult(result: Result, dir: string): Promise<{ summary: Summary; files: string[] }> {
  // The files must agree, even if a run ends while they are written.
  const held = { ...result, runs: [...result.runs] };
  const samples = await writeAtomically(dir, 'samples.csv', samplesCsv(held));
  const points = pointsOf(held);
  const summary = summarize(held, points);
  const json = await writeAtomically(dir, 'summary.json', summaryJson(summary));
  const report = await writeAtomically(dir, 'report.html', reportHtml(summary, held.figures, points));
  return { summary, files: [samples, json, report] };
}

/** Writes one point on each line, because a time series has thousands. */
function summaryJson({ points, ...rest }: Summary): string {
  const head = JSON.stringify(rest, undefined, 2).slice(0, -'\n}'.length);
  return `${head},\n  "points": [${points.map((point) => `\n    ${JSON.stringify(point)}`).join()}\n  ]\n}\n`;
}

async function writeAtomically(dir: string, name: string, content: string | Iterable<string>): Promise<string> {
  const path = join(dir, name);
  try {
    await mkdir(dir, { recursive: true });
    await replaceFile(path, content);
    return path;
  } catch (error) {
    if (!codeOf(error)) throw error;
    const remedy = 'Choose a folder that you may write to, with space free.';
    throw new EdgetideError('unavailable', `Cannot write ${path}: ${messageOf(error)}.`, remedy);
  }
}
