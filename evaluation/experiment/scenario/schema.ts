import { z } from 'zod';
import { type Build, buildSchema, runFields, runtimeFaults } from '../../../lib/model/build.ts';
import { matching, nameSchema, numberBetween, textSchema, wholeNumber } from '../../../lib/model/fields.ts';
import { rolloutSettingsSchema } from '../../../lib/model/rollout.ts';
import { runtimeOf } from '../../../lib/model/runtimes.ts';
import { healthSchema } from '../../../lib/model/service.ts';
import { LARGEST_BATCH } from '../load.ts';
import { SAMPLES, sampleBuild } from '../samples/builds.ts';

const SCENARIO_FORMAT = 1;
export const KINDS = ['deployment', 'operation', 'elasticity', 'density', 'saturation', 'hybrid'] as const;

export const MAX_ROUNDS = 1000;
const MAX_BUILDS = 20;
const MAX_LEVELS = 50;
const MAX_REQUESTS_PER_STEP = 200_000;

/** The levels of one factor. A single value stands for a list of one. */
function levels<Item extends z.ZodType>(item: Item): z.ZodType<z.output<Item>[]> {
  const list = z
    .array(item, 'must be a list')
    .min(1, 'must hold at least one value')
    .max(MAX_LEVELS, `must hold at most ${MAX_LEVELS} values`)
    .refine((values) => new Set(values).size === values.length, 'must not hold a value twice');
  return z.preprocess((given) => (given === undefined || Array.isArray(given) ? given : [given]), list);
}

function oneOf<const Name extends string>(names: readonly [Name, ...Name[]]): z.ZodType<Name> {
  return z.enum(names, `must be one of ${names.join(', ')}`);
}

/** A map with only these fields. If something else is given, the error shows the `example`. */
function mapOf<Shape extends z.ZodRawShape>(example: string, shape: Shape): z.ZodObject<Shape, z.core.$strict> {
  return z.strictObject(shape, `must be a map such as ${example}`);
}

const buildSpecSchema = mapOf('{sample: nginx} or {runtime: xen, image: registry.example/web:1}', {
  ...buildSchema.omit({ hosts: true }).partial().shape,
  sample: oneOf(SAMPLES).optional(),
  /** An image for each content size. */
  images: z
    .record(matching(/^\d+(\.\d+)?$/, 'must be a size in MB'), buildSchema.shape.image.unwrap(), 'must be a map')
    .optional(),
  path: matching(/^\/[!-~]{0,1023}$/, 'must start with / and hold no spaces').default('/content'),
  health: healthSchema.default({ path: '/healthz' }),
  emulated: z.boolean('must be true or false').default(false),
});
/** One of the builds that a scenario compares. */
export type BuildSpec = z.output<typeof buildSpecSchema>;

const buildSpecsSchema = z.preprocess(
  (given) =>
    Array.isArray(given) && given.every((sample) => typeof sample === 'string')
      ? Object.fromEntries(given.map((sample) => [sample, { sample }]))
      : given,
  z
    .record(nameSchema, buildSpecSchema, 'must be a list of samples such as [nginx, flask], or a map of named builds')
    .refine((builds) => Object.keys(builds).length > 0, 'must name at least one build')
    .refine((builds) => Object.keys(builds).length <= MAX_BUILDS, `must name at most ${MAX_BUILDS} builds`),
);

type BuildDefaults = { registry?: string; resources?: Build['resources'] };

/** Returns the build for one content size. Processes cannot be limited, so they get no `resources`. */
export function buildFor(spec: BuildSpec, size: number, { registry, resources }: BuildDefaults): Build {
  const { sample, images, path: _path, health: _health, emulated: _emulated, ...own } = spec;
  const base = sample && sampleBuild(sample, size, registry);
  const build = { ...base, ...own, ...(images && { image: images[size] }) } as Build;
  const env = { CONTENT_MB: String(size), ...base?.env, ...own.env };
  if (runtimeOf(build.runtime).artifact === 'command') return { ...build, env };
  return { ...build, resources: { ...resources, ...own.resources } };
}

/** Returns the field and the reason for each fault that keeps the build from running at these sizes. */
function buildSpecFaults(spec: BuildSpec, sizes: number[], defaults: BuildDefaults): [string, string][] {
  const { sample, runtime, image, images } = spec;
  if (!sample && !runtime) return [['runtime', 'is missing, and a build needs it unless it names a sample']];
  if (sample && (image || images)) return [['sample', 'cannot stand beside an image of your own']];
  if (sample && sample !== 'process' && !defaults.registry) {
    return [['sample', 'needs a registry: pass --registry, with what you gave to `edgetide experiment images`']];
  }
  if (image && (images || sizes.length > 1)) {
    return [['image', `serves one size only: give images, a map from each of ${sizes.join(', ')} to its image`]];
  }
  const lacking = sizes.filter((size) => images && !images[size]);
  if (lacking.length > 0) return [['images', `has no image for ${lacking.join(', ')} MB`]];
  return runtimeFaults(buildFor(spec, sizes[0] ?? 1, defaults)).map(({ field, message }) => [field, message]);
}

const mbits = numberBetween(0.1, 100_000);
const bytes = wholeNumber(1, 1e9);

const common = {
  version: z.literal(SCENARIO_FORMAT, `must be ${SCENARIO_FORMAT}; a later one needs a newer Edgetide`),
  registry: matching(/^[\w[][\w.:/[\]-]{0,255}$/, 'must be a registry such as registry.example:5000').optional(),
  builds: buildSpecsSchema,
  sizes: levels(numberBetween(0.001, 500)),
  hosts: levels(nameSchema).optional(),
  port: wholeNumber(1, 65_535).default(8090),
  nameServer: mapOf('{address: 192.0.2.1, port: 53}', {
    address: z.union([z.ipv4(), z.ipv6()], 'must be an IP address'),
    port: wholeNumber(1, 65_535).default(53),
  }).optional(),
  resources: runFields.resources,
  links: mapOf('{repository: [100, 10], clients: 200}', {
    repository: levels(mbits).optional(),
    clients: mbits.optional(),
  }).default({}),
  probeEvery: numberBetween(0.01, 10),
  sampleEvery: numberBetween(0.1, 10).default(0.1),
  startTimeout: numberBetween(1, 3600).default(300),
  timeout: numberBetween(0.1, 3600).default(120),
  repetitions: wholeNumber(1, 1000),
  warmUp: wholeNumber(0, 100),
  coolDown: numberBetween(0, 3600),
  seed: wholeNumber(0, 2 ** 32 - 1).optional(),
};

const traceSchema = mapOf('{file: demand.csv, scale: 0.1}', {
  file: textSchema,
  series: textSchema.optional(),
  interval: numberBetween(0.2, 86_400).optional(),
  fromRow: wholeNumber(1, 1e9).default(1),
  scale: numberBetween(1e-9, 1e6).default(1),
});

const fieldsSchema = z.discriminatedUnion('kind', [
  z.strictObject({ ...common, kind: z.literal('deployment'), images: levels(oneOf(['local', 'pulled'])) }),
  z.strictObject({ ...common, kind: z.literal('operation'), clients: levels(wholeNumber(1, LARGEST_BATCH)) }),
  z.strictObject({
    ...common,
    kind: z.literal('elasticity'),
    pattern: z
      .array(wholeNumber(0, LARGEST_BATCH), 'must be a list of how many clients each batch has')
      .min(2, 'must hold at least two batches')
      .max(MAX_ROUNDS, `must hold at most ${MAX_ROUNDS} batches`),
    trace: traceSchema.optional(),
    season: wholeNumber(2, MAX_ROUNDS).optional(),
    rounds: wholeNumber(1, MAX_ROUNDS).optional(),
    period: numberBetween(0.5, 3600),
    capacity: numberBetween(0.001, 1e9),
    predictors: levels(oneOf(['ema', 'sarima', 'auto'])),
    core: mapOf('{host: central, build: flask}', {
      host: nameSchema.optional(),
      build: nameSchema.optional(),
    }).default({}),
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
]);
export type Scenario = z.output<typeof fieldsSchema>;
export type ScenarioOf<Kind extends Scenario['kind']> = Extract<Scenario, { kind: Kind }>;

/** Yields the faults that involve more than one field. */
function* faultsIn(scenario: Scenario): Generator<[path: string[], message: string]> {
  const { builds, sizes } = scenario;
  for (const [name, spec] of Object.entries(builds)) {
    for (const [field, text] of buildSpecFaults(spec, sizes, scenario)) yield [['builds', name, field], text];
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
  const sendsMessages = scenario.kind === 'hybrid' || (scenario.kind === 'saturation' && !scenario.command);
  if (sendsMessages && (scenario.message ?? 0) > content) yield [['message'], tooLarge];
  if (scenario.kind === 'hybrid') {
    const ways = new Set(Object.values(builds).map(({ path, health }) => JSON.stringify([path, health])));
    if (ways.size > 1) yield [['builds'], 'must all have the same path and health, since they answer under one name'];
  }
  if (scenario.kind === 'saturation' && !scenario.command) {
    if (Math.max(...scenario.rates) * scenario.step > MAX_REQUESTS_PER_STEP) {
      yield [['rates'], `must make at most ${MAX_REQUESTS_PER_STEP} requests in a step, unless a command sends them`];
    }
  }
}

export const scenarioSchema = fieldsSchema.superRefine(
  (scenario, context) => {
    for (const [path, message] of faultsIn(scenario)) context.addIssue({ code: 'custom', path, message });
  },
  { when: ({ issues }) => issues.length === 0 },
);

/** The fields that must be known before the defaults can be chosen. */
export const outlineSchema = z.looseObject(
  { kind: oneOf(KINDS), quick: z.looseObject({}, 'must be a map of the fields that --quick changes').optional() },
  'must be a map with at least a kind',
);
