import { basename, dirname, extname, resolve } from 'node:path';
import { EdgetideError } from '../../../lib/model/errors.ts';
import { readFileUpTo } from '../../../lib/support/read-input.ts';
import { decodeText } from '../../../lib/support/text.ts';
import { readTrace } from '../../backtest/trace.ts';
import { traceBatches } from '../batches.ts';
import { type Choices, parseScenario, type ScenarioFile, shippedPath } from './file.ts';
import { KINDS, MOST_ROUNDS, type ScenarioOf } from './schema.ts';

const LARGEST_BYTES = 128 * 1024;

export interface LoadedScenario extends ScenarioFile {
  name: string;
  quick: boolean;
  notes: string[];
}

/** Puts the trace's rows in place of the pattern. Its first season trains, and the rest is played once. */
async function withTrace(
  file: ScenarioFile,
  scenario: ScenarioOf<'elasticity'>,
  dir: string,
  quick: boolean,
): Promise<string[]> {
  if (!scenario.trace) return [];
  const { file: path, fromRow, scale, ...options } = scenario.trace;
  const season = scenario.season ?? scenario.pattern.length;
  const rounds = scenario.rounds ?? (quick ? scenario.pattern.length : MOST_ROUNDS);
  try {
    const trace = await readTrace(resolve(dir, path), options);
    const pattern = traceBatches(trace, fromRow, season + rounds, scale);
    if (pattern.length > season) {
      Object.assign(scenario, { pattern, season, rounds: pattern.length - season });
      return trace.notes;
    }
  } catch (error) {
    if (!(error instanceof EdgetideError)) throw error;
    const remedy = error.remedy.replace('--from-row', 'fromRow').replaceAll(/--(scale|series|interval)/g, 'trace.$1');
    throw file.refusal(['trace'], `cannot be played: ${error.problem.replace(/\.$/, '')}`, remedy);
  }
  throw file.refusal(['trace'], `has no row after the ${season} that train the predictor`, 'Set a shorter season.');
}

/** `source` is a shipped scenario's name, or a file. */
export async function loadScenario(source: string, choices: Choices): Promise<LoadedScenario> {
  const kind = KINDS.find((name) => name === source);
  if (!kind && !/[./]/.test(source)) {
    const remedy = `Name one of ${KINDS.join(', ')}, or a YAML file.`;
    throw new EdgetideError('not-found', `There is no scenario called ${JSON.stringify(source)}.`, remedy);
  }
  const path = kind ? shippedPath(kind) : source;
  const bytes = readFileUpTo(path, LARGEST_BYTES);
  if (bytes.length > LARGEST_BYTES) {
    const problem = `${source} is over the limit of ${LARGEST_BYTES / 1024} KiB for a scenario.`;
    throw new EdgetideError('invalid', problem, 'Put a long load in a trace.');
  }
  const file = parseScenario(decodeText(bytes), source, choices);
  const { scenario } = file;
  const quick = choices.quick === true;
  const notes = scenario.kind === 'elasticity' ? await withTrace(file, scenario, dirname(path), quick) : [];
  return { ...file, name: basename(source, extname(source)), quick, notes };
}
