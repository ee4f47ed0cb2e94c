import { z } from 'zod';
import { HISTORY } from '../../lib/forecast/command/settings.ts';
import { matching, wholeNumber } from '../../lib/model/fields.ts';
import { validate } from '../../lib/model/validate.ts';
import type { PredictorSpec, Settings, ValuesOf } from './spec.ts';

const REMEDY = 'Correct its package; docs/own-predictors.md in Edgetide lists the fields.';
// Node-RED keeps these on a node, as it does every name of one letter. The last two are ours.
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

/** The spec's `history` or `season`, for one node's settings. */
export function countOf(
  spec: PredictorSpec<unknown>,
  field: 'history' | 'season',
  values: ValuesOf<Settings>,
): number | undefined {
  const given = spec[field];
  const schema = wholeNumber(HISTORY.least, HISTORY.most).optional();
  const subject = { name: `The ${field} of ${spec.type}`, remedy: REMEDY };
  return validate(schema, typeof given === 'function' ? given(values) : given, subject);
}
