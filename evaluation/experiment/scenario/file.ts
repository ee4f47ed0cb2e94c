import { readFileSync } from 'node:fs';
import { EdgetideError } from '../../../lib/model/errors.ts';
import { type FieldPath, validate } from '../../../lib/model/validate.ts';
import { parseYamlFile, type YamlFile } from '../../../lib/model/yaml-file.ts';
import { packagePath } from '../../../lib/support/paths.ts';
import { outlineSchema, type Scenario, scenarioSchema } from './schema.ts';

const SCENARIO_FILE = { noun: 'scenario', manual: 'docs/experiments.md', remedy: 'Correct that and run it again.' };

/** What the command's flags, or a message, lay over the file. */
export interface Choices {
  quick?: boolean;
  registry?: string;
  hosts?: string[];
  repetitions?: number;
  seed?: number;
}

export interface ScenarioFile {
  scenario: Scenario;
  /** For a field that the fleet, or another file, shows to be wrong. */
  refusal(path: FieldPath, fault: string, remedy: string): EdgetideError;
}

export function shippedPath(kind: Scenario['kind']): string {
  return packagePath('evaluation/scenarios', `${kind}.yaml`);
}

function outlineOf(text: string, name: string): YamlFile & { fields: Record<string, unknown>; quick: object } {
  const file = parseYamlFile(text, name, SCENARIO_FILE);
  const { quick = {}, ...fields } = validate(outlineSchema, file.content, { ...SCENARIO_FILE, ...file, name });
  return { ...file, fields, quick };
}

/** The shipped `quick` makes a run shorter, and must not change the set-up that a file describes. */
function shippedQuick(quick: object, own: Record<string, unknown>): object {
  const hasImages = Object.values(Object(own.builds)).some((build) => Object(build).image ?? Object(build).images);
  const { sizes, links, ...rest } = quick as Record<string, unknown>;
  return { ...rest, ...(sizes && !hasImages ? { sizes } : {}), ...(links && !own.links ? { links } : {}) };
}

/** What a file leaves out comes from the shipped scenario of its kind, so the paper's terms stand in one place. */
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
  return {
    scenario,
    refusal(field, fault, remedy): EdgetideError {
      const place = locate(field);
      const problem = `${name} cannot run: ${field.join('.')}${place ? ` (${place})` : ''} ${fault}.`;
      return new EdgetideError('invalid', problem, remedy);
    },
  };
}
