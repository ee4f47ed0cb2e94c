import { z } from 'zod';
import { runFields } from '../../../lib/model/build.ts';
import { matching, nameSchema, numberBetween, textSchema, wholeNumber } from '../../../lib/model/fields.ts';
import { rolloutSettingsSchema } from '../../../lib/model/rollout.ts';
import { LARGEST_BATCH } from '../batches.ts';
import { contendersSchema, faultsOfContender } from './builds.ts';

export const SCENARIO_FORMAT = 1;
export const KINDS = ['deployment', 'operation', 'elasticity', 'density', 'saturation', 'hybrid'] as const;
export const PREDICTORS = ['ema', 'sarima', 'auto'] as const;
export const MOST_ROUNDS = 1000;
const MOST_LEVELS = 50;
const MOST_REQUESTS_PER_STEP = 200_000;

/** The levels of one factor. A single value stands for a list of one. */
function levels<Item extends z.ZodType>(item: Item): z.ZodType<z.output<Item>[]> {
  const list = z
    .array(item, 'must be a list')
    .min(1, 'must hold at least one value')
    .max(MOST_LEVELS, `must hold at most ${MOST_LEVELS} values`)
    .refine((values) => new Set(values).size === values.length, 'must not hold a value twice');
  return z.preprocess((given) => (given === undefined || Array.isArray(given) ? given : [given]), list);
}

function oneOf<const Name extends string>(names: readonly [Name, ...Name[]]): z.ZodType<Name> {
  return z.enum(names, `must be one of ${names.join(', ')}`);
}

const mbits = numberBetween(0.1, 100_000);
const bytes = wholeNumber(1, 1e9);

const common = {
  version: z.literal(SCENARIO_FORMAT, `must be ${SCENARIO_FORMAT}; a later one needs a newer Edgetide`),
  registry: matching(/^[\w[][\w.:/[\]-]{0,255}$/, 'must be a registry such as registry.example:5000').optional(),
  builds: contendersSchema,
  sizes: levels(numberBetween(0.001, 500)),
  hosts: levels(nameSchema).optional(),
  port: wholeNumber(1, 65_535).default(8090),
  nameServer: z
    .strictObject(
      { address: z.union([z.ipv4(), z.ipv6()], 'must be an IP address'), port: wholeNumber(1, 65_535).default(53) },
      'must be a map such as {address: 192.0.2.1, port: 53}',
    )
    .optional(),
  resources: runFields.resources,
  links: z
    .strictObject(
      { repository: levels(mbits).optional(), clients: mbits.optional() },
      'must be a map such as {repository: [100, 10], clients: 200}',
    )
    .default({}),
  probeEvery: numberBetween(0.01, 10),
  sampleEvery: numberBetween(0.1, 10).default(0.1),
  startTimeout: numberBetween(1, 3600).default(300),
  timeout: numberBetween(0.1, 3600).default(120),
  repetitions: wholeNumber(1, 1000),
  warmUp: wholeNumber(0, 100),
  coolDown: numberBetween(0, 3600),
  seed: wholeNumber(0, 2 ** 32 - 1).optional(),
};

const traceSchema = z.strictObject(
  {
    file: textSchema,
    series: textSchema.optional(),
    interval: numberBetween(0.2, 86_400).optional(),
    fromRow: wholeNumber(1, 1e9).default(1),
    scale: numberBetween(1e-9, 1e6).default(1),
  },
  'must be a map such as {file: demand.csv, scale: 0.1}',
);

const kindSchemas = [
  z.strictObject({ ...common, kind: z.literal('deployment'), images: levels(oneOf(['local', 'pulled'])) }),
  z.strictObject({ ...common, kind: z.literal('operation'), clients: levels(wholeNumber(1, LARGEST_BATCH)) }),
  z.strictObject({
    ...common,
    kind: z.literal('elasticity'),
    pattern: z
      .array(wholeNumber(0, LARGEST_BATCH), 'must be a list of how many clients each batch has')
      .min(2, 'must hold at least two batches')
      .max(MOST_ROUNDS, `must hold at most ${MOST_ROUNDS} batches`),
    trace: traceSchema.optional(),
    season: wholeNumber(2, MOST_ROUNDS).optional(),
    rounds: wholeNumber(1, MOST_ROUNDS).optional(),
    period: numberBetween(0.5, 3600),
    capacity: numberBetween(0.001, 1e9),
    predictors: levels(oneOf(PREDICTORS)),
    core: z
      .strictObject(
        { host: nameSchema.optional(), build: nameSchema.optional() },
        'must be a map such as {host: central, build: flask}',
      )
      .default({}),
    edges: levels(nameSchema).optional(),
  }),
  z.strictObject({
    ...common,
    kind: z.literal('density'),
    instances: levels(wholeNumber(1, 500)),
    messages: levels(bytes),
  }),
  z.strictObject({
    ...common,
    kind: z.literal('saturation'),
    instances: levels(wholeNumber(1, 100)),
    message: bytes.nullable(),
    rates: levels(numberBetween(0.1, 1e9)),
    step: numberBetween(0.5, 3600),
    command: runFields.command,
  }),
  z.strictObject({
    ...common,
    kind: z.literal('hybrid'),
    instances: wholeNumber(1, 100),
    message: bytes.nullable(),
    rate: wholeNumber(1, 20_000),
    steady: wholeNumber(1, 3600),
    rollout: rolloutSettingsSchema,
  }),
] as const;

const fieldsSchema = z.discriminatedUnion('kind', kindSchemas);
export type Scenario = z.output<typeof fieldsSchema>;
export type ScenarioOf<Kind extends Scenario['kind']> = Extract<Scenario, { kind: Kind }>;

/** Faults that lie between fields. */
function* faultsIn(scenario: Scenario): Generator<[path: string[], message: string]> {
  const { builds, sizes } = scenario;
  for (const [name, contender] of Object.entries(builds)) {
    for (const [field, text] of faultsOfContender(contender, sizes, scenario)) yield [['builds', name, field], text];
  }
  const unknown = `must name one of the builds (${Object.keys(builds).join(', ')})`;
  const content = Math.min(...sizes) * 1e6;
  const tooLarge = `must not exceed the content's ${content} bytes`;
  if (scenario.kind === 'elasticity') {
    const { core, edges = [] } = scenario;
    if (core.build && !Object.hasOwn(builds, core.build)) yield [['core', 'build'], unknown];
    if (edges.some((name) => !Object.hasOwn(builds, name))) yield [['edges'], unknown];
  }
  if (scenario.kind === 'density' && Math.max(...scenario.messages) > content) yield [['messages'], tooLarge];
  if (scenario.kind === 'hybrid') {
    if ((scenario.message ?? 0) > content) yield [['message'], tooLarge];
    const ways = new Set(Object.values(builds).map(({ path, health }) => JSON.stringify([path, health])));
    if (ways.size > 1) yield [['builds'], 'must all have the same path and health, since they answer under one name'];
  }
  if (scenario.kind === 'saturation' && !scenario.command) {
    if ((scenario.message ?? 0) > content) yield [['message'], tooLarge];
    if (Math.max(...scenario.rates) * scenario.step > MOST_REQUESTS_PER_STEP) {
      yield [['rates'], `must make at most ${MOST_REQUESTS_PER_STEP} requests in a step, unless a command sends them`];
    }
  }
}

export const scenarioSchema = fieldsSchema.superRefine(
  (scenario, context) => {
    for (const [path, message] of faultsIn(scenario)) context.addIssue({ code: 'custom', path, message });
  },
  { when: ({ issues }) => issues.length === 0 },
);

/** What must be known before the defaults can be chosen. */
export const outlineSchema = z.looseObject(
  { kind: oneOf(KINDS), quick: z.looseObject({}, 'must be a map of the fields that --quick changes').optional() },
  'must be a map with at least a kind',
);
