import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { readTrace } from '../../evaluation/backtest/trace.ts';
import { scratchDir } from '../support/scratch.ts';

const path = join(scratchDir(), 'trace');

export const RUNS = { seed: 20, numRuns: 100 };
export const START = Date.UTC(2025, 2, 1);

/** A trace, with its columns apart and its notes as one text. */
export async function read(content, options = {}) {
  await writeFile(path, Array.isArray(content) ? content.join('\n') : content);
  const { rows, interval, notes } = await readTrace(path, options);
  return {
    times: rows.map(({ time }) => time),
    demand: rows.map(({ demand }) => demand),
    interval,
    notes: notes.join('\n'),
  };
}

/** Rows a minute apart from the start. */
export function minutely(values) {
  return values.map((value, minute) => `${new Date(START + minute * 60_000).toISOString()},${value}`);
}
