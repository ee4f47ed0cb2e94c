import { mkdir, rename, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { codeOf, EdgetideError, messageOf } from '../../../lib/model/errors.ts';
import { reportHtml } from '../report/report.ts';
import { pointsOf } from './points.ts';
import type { Result } from './result.ts';
import { samplesCsv } from './samples-csv.ts';
import { type Summary, summarize } from './summary.ts';

/** Makes the folder if need be, and gives the files' paths. The raw data goes first, as the rest follows from it. */
export async function writeResult(result: Result, dir: string): Promise<{ summary: Summary; files: string[] }> {
  // The files must agree, even if a run ends while they are written.
  const held = { ...result, runs: [...result.runs] };
  const samples = await replace(dir, 'samples.csv', samplesCsv(held));
  const points = pointsOf(held);
  const summary = summarize(held, points);
  const json = await replace(dir, 'summary.json', summaryJson(summary));
  const report = await replace(dir, 'report.html', reportHtml(summary, held.figures, points));
  return { summary, files: [samples, json, report] };
}

/** A point to a line, since a time series has thousands. */
function summaryJson({ points, ...rest }: Summary): string {
  const head = JSON.stringify(rest, undefined, 2).slice(0, -'\n}'.length);
  return `${head},\n  "points": [${points.map((point) => `\n    ${JSON.stringify(point)}`).join()}\n  ]\n}\n`;
}

/** Whole or not at all. */
async function replace(dir: string, name: string, content: string | Iterable<string>): Promise<string> {
  const path = join(dir, name);
  const draft = join(dir, `.${name}.${crypto.randomUUID()}`);
  try {
    await mkdir(dir, { recursive: true });
    try {
      await writeFile(draft, content, { flag: 'wx', flush: true });
      await rename(draft, path);
    } finally {
      await rm(draft, { force: true });
    }
    return path;
  } catch (error) {
    if (!codeOf(error)) throw error;
    const remedy = 'Choose a folder that you may write to, with space free.';
    throw new EdgetideError('unavailable', `Cannot write ${path}: ${messageOf(error)}.`, remedy);
  }
}
