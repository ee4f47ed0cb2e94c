import { accessSync, constants, existsSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import type { Client } from '../../../lib/client/client.ts';
import { EdgetideError, messageOf } from '../../../lib/model/errors.ts';
import type { Result } from '../results/result.ts';
import type { Summary } from '../results/summary.ts';
import { writeResult } from '../results/write.ts';
import type { LoadedScenario } from '../scenario/file.ts';
import { type ExperimentOptions, runExperiment } from './experiment.ts';

/** So that a crash loses little, while a long experiment does not spend its time on writing. */
const SAVE_EVERY_MS = 60_000;

export interface Saved {
  result: Result;
  summary: Summary;
  files: string[];
}

/** Such as `deployment-2026-03-01T14-02-00Z`. */
export function folderName(scenario: string, now: number): string {
  return `${scenario}-${new Date(now).toISOString().slice(0, 19).replaceAll(':', '-')}Z`;
}

function checkFolder(dir: string): void {
  const remedy = 'Name another folder.';
  if (['samples.csv', 'summary.json', 'report.html'].some((file) => existsSync(join(dir, file)))) {
    throw new EdgetideError('conflict', `${dir} already holds an experiment's results.`, remedy);
  }
  let nearest = resolve(dir);
  while (!existsSync(nearest)) nearest = dirname(nearest);
  try {
    accessSync(`${nearest}/.`, constants.W_OK);
  } catch (error) {
    throw new EdgetideError('invalid', `The results cannot be written to ${dir}: ${messageOf(error)}.`, remedy);
  }
}

/** Runs the experiment, and keeps its results in `dir` as it goes. */
export async function runAndSave(
  client: Client,
  scenario: LoadedScenario,
  dir: string,
  options: Omit<ExperimentOptions, 'onResult'>,
): Promise<Saved> {
  checkFolder(dir);
  let savedAt = performance.now();
  async function onResult(result: Result): Promise<void> {
    if (performance.now() - savedAt < SAVE_EVERY_MS) return;
    // The last write may yet succeed, and says why if it does not.
    await writeResult(result, dir).catch(() => undefined);
    savedAt = performance.now();
  }
  const result = await runExperiment(client, scenario, { ...options, onResult });
  return { result, ...(await writeResult(result, dir)) };
}
