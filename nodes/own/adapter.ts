import { createHash } from 'node:crypto';
import { z } from 'zod';
import { forecastOf } from '../../lib/forecast/answer.ts';
import { HISTORY } from '../../lib/forecast/command/settings.ts';
import type { Forecast, Predictor } from '../../lib/forecast/predictor.ts';
import { EdgetideError } from '../../lib/model/errors.ts';
import { matching, wholeNumber } from '../../lib/model/fields.ts';
import { validate } from '../../lib/model/validate.ts';
import { type Form, filled, formChoice, formNumber } from '../common/settings.ts';
import type { PredictorSpec, Setting, Settings, ValuesOf } from './spec.ts';

const REMEDY = 'Correct its package; docs/reference/nodes.md in Edgetide lists the fields.';
// Node-RED reserves these names on a node, and every name of one letter. The last two are Edgetide's.
const RESERVED = new Set(
  `changed credentials dirty env icon id info inputLabels inputs label moved name outputLabels outputs resize selected
  status type users valid validationErrors wires fleet version`.split(/\s+/),
);

const text = z.string('must be text');
const number = z.number('must be a number');
const flag = z.boolean('must be true or false');
const method = z.custom((value) => typeof value === 'function', 'must be a function');
const count = z.custom((value) => ['number', 'function'].includes(typeof value), 'must be a number or a function');
const words = { label: text, tip: text.optional() };

const SETTINGS = {
  number: z
    .strictObject({ ...words, value: number, min: number, max: number, whole: flag.optional(), unit: text.optional() })
    .refine(({ value, min, max, whole }) => min <= value && value <= max && (!whole || Number.isInteger(value)), {
      path: ['value'],
      message: 'must keep to its own min, max and whole',
    }),
  boolean: z.strictObject({ ...words, value: flag }),
  string: z
    .strictObject(
      {
        ...words,
        value: z.string('must be a number, text, true or false'),
        options: z.array(matching(/^[\w-]+$/, 'must be letters, digits, - and _'), 'must be a list').optional(),
      },
      'must be an object with a label and a value',
    )
    .refine(({ value, options }) => options?.includes(value) ?? true, {
      path: ['value'],
      message: 'must be one of its options',
    }),
};

const settingName = matching(/^[a-z][a-zA-Z0-9]+$/, 'must be a name of two letters or more, such as season').refine(
  (name) => !RESERVED.has(name) && !(name in {}),
  'is a name that Node-RED or Edgetide uses',
);

const specSchema = z.strictObject(
  {
    type: matching(/^[a-z][a-z0-9-]*$/, 'must be lower-case letters, digits and -'),
    help: text.optional(),
    icon: text.optional(),
    settings: z.record(settingName, z.unknown(), 'must be an object').optional(),
    revision: number.optional(),
    history: count.optional(),
    season: count.optional(),
    start: method,
    observe: method,
    forecast: method,
  },
  'must be an object',
);

export function checkSpec(spec: unknown): asserts spec is PredictorSpec<unknown> {
  const { type, settings = {} } = validate(specSchema, spec, { name: 'The predictor', remedy: REMEDY });
  for (const [name, setting] of Object.entries(settings)) {
    const kind = typeof (setting as { value?: unknown } | null)?.value;
    const schema = SETTINGS[kind === 'number' || kind === 'boolean' ? kind : 'string'];
    validate(schema, setting, { name: `The setting ${name} of ${type}`, remedy: REMEDY });
  }
}

/** Returns the spec's `history` or `season` for one node's settings. */
function countOf(
  spec: PredictorSpec<unknown>,
  field: 'history' | 'season',
  values: ValuesOf<Settings>,
): number | undefined {
  const given = spec[field];
  const schema = wholeNumber(HISTORY.least, HISTORY.most).optional();
  const subject = { name: `The ${field} of ${spec.type}`, remedy: REMEDY };
  return validate(schema, typeof given === 'function' ? given(values) : given, subject);
}

function settingValue(setting: Setting, stored: unknown): unknown {
  const name = `The setting ${setting.label}`;
  if ('min' in setting) {
    const { value, min: least, max: most, whole } = setting;
    return formNumber(stored, { least, most, whole, default: value }, name);
  }
  if (typeof setting.value === 'boolean') return setting.value ? stored !== false : stored === true;
  const text = String(filled(stored) ?? setting.value);
  const options = 'options' in setting && setting.options;
  return options ? formChoice(text, options, name) : text;
}

/** Names the first part of a state that would not survive being stored as JSON. */
function unstorableIn(value: unknown, depth = 0): string | undefined {
  if (typeof value === 'number') return Number.isFinite(value) ? undefined : String(value);
  if (value == null || typeof value === 'string' || typeof value === 'boolean') return undefined;
  if (depth > 100) return 'itself';
  const prototype = Object.getPrototypeOf(value);
  if (![null, Object.prototype, Array.prototype].includes(prototype)) return `a ${prototype.constructor?.name}`;
  for (const part of Object.values(value)) {
    const found = unstorableIn(part, depth + 1);
    if (found) return found;
  }
  return undefined;
}

/** Turns a package's model and one node's settings into a predictor like Edgetide's own. */
export function predictorOf(spec: PredictorSpec<unknown>, form: Form): Predictor<unknown> {
  const { type, settings = {}, revision } = spec;
  const values = Object.fromEntries(
    Object.entries(settings).map(([name, setting]) => [name, settingValue(setting, form[name])]),
  ) as ValuesOf<Settings>;
  const stateFrom = (method: string, state: unknown): unknown => {
    if (state !== undefined && !(state instanceof Promise)) return state;
    throw new EdgetideError('invalid', `${method} of ${type} gave no state.`, 'Return the state, and not a promise.');
  };
  const start = (): unknown => stateFrom('start', spec.start(values));
  // Starting it now shows at the deploy any settings that it refuses.
  start();
  const shown = Object.values(values);
  const source = JSON.stringify([[spec.start, spec.observe, spec.forecast].map(String), revision, values]);
  return {
    label: shown.length > 0 ? `${type}(${shown.join(',')})` : type,
    edition: createHash('sha256').update(source).digest('hex').slice(0, 16),
    history: countOf(spec, 'history', values) ?? HISTORY.default,
    season: countOf(spec, 'season', values),
    start,
    observe: (state, value, moment) => stateFrom('observe', spec.observe(state, value, values, moment)),
    async forecast(state, steps): Promise<Forecast> {
      const unstorable = unstorableIn(state);
      if (unstorable) {
        const remedy = 'Keep it to plain objects, lists, text and finite numbers, so that it can be stored.';
        throw new EdgetideError('invalid', `The state of ${type} holds ${unstorable}.`, remedy);
      }
      const answer = await spec.forecast(state, steps, values);
      const isWhole = typeof answer === 'object' && answer !== null && 'forecast' in answer;
      return forecastOf(isWhole ? answer : { forecast: answer }, steps, type);
    },
  };
}
