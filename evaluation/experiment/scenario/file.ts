import { readFileSync } from 'node:fs';
import { basename, dirname, extname, resolve } from 'node:path';
import { EdgetideError } from '../../../lib/model/errors.ts';
import { type FieldPath, validate } from '../../../lib/model/validate.ts';
import { parseYamlFile, type YamlFile } from '../../../lib/model/yaml-file.ts';
import { packagePath } from '../../../lib/support/paths.ts';
import { readFileUpTo } from '../../../lib/support/read-input.ts';
import { decodeText } from '../../../lib/support/text.ts';
import { readTrace } from '../../backtest/trace.ts';
import { traceBatches } from '../load.ts';
import { KINDS, MAX_ROUNDS, outlineSchema, type Scenario, scenarioSchema } from './schema.ts';

const LARGEST_BYTES = 128 * 1024;
const SCENARIO_FILE = {
  noun: 'scenario',
  manual: 'docs/reference/scenario-file.md',
  remedy: 'Correct that and run it again.',
};

/** Overrides of the file's fields, from the command's flags or from a message. */
export interface Choices {
  quick?: boolean;
  registry?: string;
  hosts?: string[];
  repetitions?: number;
  seed?: number;
}

/** Makes the error for a field that the fleet, or another file, shows to be wrong. */
export type Refusal = (path: FieldPath, fault: string, remedy: string) => EdgetideError;
export type ScenarioFile = { scenario: Scenario; refusal: Refusal };
export type LoadedScenario = ScenarioFile & { name: string; quick: boolean; notes: string[] };

export function shippedPath(kind: Scenario['kind']): string {
  return packagePath('evaluation/scenarios', `${kind}.yaml`);
}

function outlineOf(text: string, name: string): YamlFile & { fields: Record<string, unknown>; quick: object } {
  const file = parseYamlFile(text, name, SCENARIO_FILE);
  const { quick = {}, ...fields } = validate(outlineSchema, file.content, { ...SCENARIO_FILE, ...file, name });
  return { ...file, fields, quick };
}

/** Returns the shipped `quick` fields, without those that would change the images or links in the user's file. */
function shippedQuick(quick: object, own: Record<string, unknown>): object {
  const hasImages = Object.values(Object(own.builds)).some((build) => Object(build).image ?? Object(build).images);
  const { sizes, links, ...rest } = quick as Record<string, unknown>;
  return { ...rest, ...(sizes && !hasImages ? { sizes } : {}), ...(links && !own.links ? { links } : {}) };
}

/** Fields that a file leaves out come from its kind's shipped scenario, so the papers' settings are in one place. */
export function parseScenario(text: string, name: string, { quick, ...choices }: Choices = {}): ScenarioFile {
  const own = outlineOf(text, name);
  const path = shippedPath(own.fields.kind as Scenario['kind']);
  const shipped = outlineOf(readFileSync(path, 'utf8'), path);
  const chosen = Object.fromEntries(Object.entries(choices).filter(([, value]) => value !== undefined));
  const laidOver = { ...(quick && { ...shippedQuick(shipped.quick, own.fields), ...own.quick }), ...chosen };
  const fields: Record<string, unknown> = { ...shipped.fields, ...own.fields, ...laidOver };
  fields.builds ??= fields.registry ? ['nginx', 'flask'] : ['process'];

  function locate(field: FieldPath): string | undefined {
    const key = String(field[0]);
    if (Object.hasOwn(chosen, key)) return 'as an option';
    if (!Object.hasOwn(laidOver, key)) return own.locate(field);
    return Object.hasOwn(own.quick, key) ? own.locate(['quick', ...field]) : 'as --quick sets it';
  }
  const remedy = `Correct that; ${SCENARIO_FILE.manual} lists every field.`;
  const scenario = validate(scenarioSchema, fields, { name, remedy, locate });
  if (quick && !Object.hasOwn(own.quick, 'sizes')) scenario.sizes = scenario.sizes.slice(0, 1);
  const refusal: Refusal = (field, fault, remedy) => {
    const place = locate(field);
    const problem = `${name} cannot run: ${field.join('.')}${place ? ` (${place})` : ''} ${fault}.`;
    return new EdgetideError('invalid', problem, remedy);
  };
  return { scenario, refusal };
}

/** Puts the trace's rows in place of the pattern. Its first season trains, and the rest is played once. */
async function withTrace({ scenario, refusal }: ScenarioFile, dir: string, quick: boolean): Promise<string[]> {
  if (scenario.kind !== 'elasticity' || !scenario.trace) return [];
  const { file: path, fromRow, scale, ...options } = scenario.trace;
  const season = scenario.season ?? scenario.pattern.length;
  const rounds = scenario.rounds ?? (quick ? scenario.pattern.length : MAX_ROUNDS);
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
    throw refusal(['trace'], `cannot be played: ${error.problem.replace(/\.$/, '')}`, remedy);
  }
  throw refusal(['trace'], `has no row after the ${season} that train the predictor`, 'Set a shorter season.');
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
  const quick = choices.quick === true;
  const notes = await withTrace(file, dirname(path), quick);
  return { ...file, name: basename(source, extname(source)), quick, notes };
}
