import { readFileSync } from 'node:fs';
import { EdgetideError } from '../../model/errors.ts';
import { type FieldPath, validate } from '../../model/validate.ts';
import { parseYamlFile, type YamlFile } from '../../model/yaml-file.ts';
import { packagePath } from '../../support/paths.ts';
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
  return packagePath('scenarios', `${kind}.yaml`);
}

function outlineOf(text: string, name: string): YamlFile & { fields: Record<string, unknown>; quick: object } {
  const file = parseYamlFile(text, name, SCENARIO_FILE);
  const { quick = {}, ...fields } = validate(outlineSchema, file.content, { ...SCENARIO_FILE, ...file, name });
  return { ...file, fields, quick };
}

/** What a file leaves out comes from the shipped scenario of its kind, so the paper's terms stand in one place. */
export function parseScenario(text: string, name: string, { quick, ...choices }: Choices = {}): ScenarioFile {
  const own = outlineOf(text, name);
  const path = shippedPath(own.fields.kind as Scenario['kind']);
  const shipped = outlineOf(readFileSync(path, 'utf8'), path);
  const chosen = Object.fromEntries(Object.entries(choices).filter(([, value]) => value !== undefined));
  const laidOver = { ...(quick && { ...shipped.quick, ...own.quick }), ...chosen };
  const fields: Record<string, unknown> = { ...shipped.fields, ...own.fields, ...laidOver };
  fields.builds ??= fields.registry ? ['nginx', 'flask'] : ['process'];

  function locate(field: FieldPath): string | undefined {
    const key = String(field[0]);
    if (Object.hasOwn(chosen, key)) return 'as an option';
    if (!Object.hasOwn(laidOver, key)) return own.locate(field);
    return Object.hasOwn(own.quick, key) ? own.locate(['quick', ...field]) : 'as --quick sets it';
  }
  const remedy = `Correct that; ${SCENARIO_FILE.manual} lists every field.`;
  return {
    scenario: validate(scenarioSchema, fields, { name, remedy, locate }),
    refusal(field, fault, remedy): EdgetideError {
      const place = locate(field);
      const problem = `${name} cannot run: ${field.join('.')}${place ? ` (${place})` : ''} ${fault}.`;
      return new EdgetideError('invalid', problem, remedy);
    },
  };
}
