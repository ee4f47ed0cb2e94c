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
export const MAX_LEVELS = 50;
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
  /**
   * A sample service to run, in place of a `runtime` and an image of your own. `nginx` and `flask` need a
   * `registry`. `process` works only with agents on the machine that runs the experiment.
   */
  sample: oneOf(SAMPLES).optional(),
  /**
   * The build's image for each of the `sizes`. A plain `image` serves one size only. A process gets the size in
   * `CONTENT_MB`.
   */
  images: z
    .record(matching(/^\d+(\.\d+)?$/, 'must be a size in MB'), buildSchema.shape.image.unwrap(), 'must be a map')
    .optional(),
  /** The path that clients fetch. */
  path: matching(/^\/[!-~]{0,1023}$/, 'must start with / and hold no spaces').default('/content'),
  /** How instances are probed, as in a service. */
  health: healthSchema.default({ path: '/healthz' }),
  /** Labels the build's timings as emulated, so that they never share a figure with the others. */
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
  /** The version of the file's format. */
  version: z.literal(SCENARIO_FORMAT, `must be ${SCENARIO_FORMAT}; a later one needs a newer Edgetide`),
  /** The registry that holds the samples' images, as it was given to `edgetide experiment images`. */
  registry: matching(/^[\w[][\w.:/[\]-]{0,255}$/, 'must be a registry such as registry.example:5000').optional(),
  /**
   * The builds to compare, up to 20. Give a map of named builds, or a list of samples such as `[nginx, flask]`.
   * A named build takes the fields of a [service's build](service-file.md#fields-of-a-build) except `hosts`, and
   * those below.
   * @default `[nginx, flask]`, or `[process]` without a registry
   */
  builds: buildSpecsSchema,
  /** The sizes of the content, in MB of 1,000,000 bytes. */
  sizes: levels(numberBetween(0.001, 500)),
  /**
   * The hosts to use. Every kind but `elasticity` uses only the first that has the build's runtime.
   * @default all hosts that are up
   */
  hosts: levels(nameSchema).optional(),
  /** The service's port. The samples follow it, and an image of your own must listen there. */
  port: wholeNumber(1, 65_535).default(8090),
  /** Where the clients reach the name server, if that is not where the orchestrator says it listens. */
  nameServer: mapOf('{address: 192.0.2.1, port: 53}', {
    /** The name server's IPv4 or IPv6 address. */
    address: z.union([z.ipv4(), z.ipv6()], 'must be an IP address'),
    /** The name server's port. */
    port: wholeNumber(1, 65_535).default(53),
  }).optional(),
  /** The limits of one instance, as in a [service](service-file.md#resources). A process gets none. */
  resources: runFields.resources,
  /** Speeds to shape the hosts' links to. The agents must run with `--allow-shaping`. */
  links: mapOf('{repository: [100, 10], clients: 200}', {
    /** The speeds to try from the registry to each host, in Mbit/s. */
    repository: levels(mbits).optional(),
    /** The speed from each host's instances to the clients, in Mbit/s. */
    clients: mbits.optional(),
  }).default({}),
  /** Seconds between the probes of a starting instance. */
  probeEvery: numberBetween(0.01, 10),
  /** Seconds between readings of CPU and memory. */
  sampleEvery: numberBetween(0.1, 10).default(0.1),
  /**
   * Seconds that one boot may take. The experiment also waits this long for a lost orchestrator or host, and
   * then ends as interrupted.
   */
  startTimeout: numberBetween(1, 3600).default(300),
  /** Seconds that one request may take, including its lookup. */
  timeout: numberBetween(0.1, 3600).default(120),
  /** How many rounds are measured. A round runs every combination once, in a new order. */
  repetitions: wholeNumber(1, 1000),
  /** How many rounds come first and count in no statistic. */
  warmUp: wholeNumber(0, 100),
  /** Seconds of rest before each run. */
  coolDown: numberBetween(0, 3600),
  /**
   * The seed for the order of the runs.
   * @default a new seed each time
   */
  seed: wholeNumber(0, 2 ** 32 - 1).optional(),
};

const traceSchema = mapOf('{file: demand.csv, scale: 0.1}', {
  /** The trace's path, relative to the scenario file. */
  file: textSchema,
  /** The column or series to read, or `sum` for all of them. */
  series: textSchema.optional(),
  /** The step of a log or a single column in seconds, or the step to sum rows into. */
  interval: numberBetween(0.2, 86_400).optional(),
  /** The first row to use. */
  fromRow: wholeNumber(1, 1e9).default(1),
  /** The factor that turns a row's value into a number of clients. A gap becomes a batch of none. */
  scale: numberBetween(1e-9, 1e6).default(1),
});

const fieldsSchema = z.discriminatedUnion('kind', [
  z.strictObject({
    ...common,
    /**
     * Measures how long one instance takes to start and to remove, and the host's CPU peak in each. It follows the
     * first scenario of Valsamas et al.
     */
    kind: z.literal('deployment'),
    /**
     * Whether the host has the image before the start. A `pulled` run first evicts all of the scenario's images,
     * so that no shared layer stays.
     */
    images: levels(oneOf(['local', 'pulled'])),
  }),
  z.strictObject({
    ...common,
    /**
     * Measures response time, download time, throughput and the CPU peak while one instance serves a batch of
     * clients. It follows the second scenario of Valsamas et al.
     */
    kind: z.literal('operation'),
    /** How many clients come at once. */
    clients: levels(wholeNumber(1, LARGEST_BATCH)),
  }),
  z.strictObject({
    ...common,
    /**
     * Plays batches of clients while a predictor scales the service from a core host onto edge hosts that lack the
     * image. It follows the third scenario of Valsamas et al.
     */
    kind: z.literal('elasticity'),
    /** How many clients each batch has. The pattern repeats. */
    pattern: z
      .array(wholeNumber(0, LARGEST_BATCH), 'must be a list of how many clients each batch has')
      .min(2, 'must hold at least two batches')
      .max(MAX_ROUNDS, `must hold at most ${MAX_ROUNDS} batches`),
    /**
     * A trace to play in place of `pattern`. Its first `season` rows train the predictor, and up to 1,000 further
     * rows are played once.
     */
    trace: traceSchema.optional(),
    /**
     * How many batches only train the predictor. This is also SARIMA's season.
     * @default the pattern's length
     */
    season: wholeNumber(2, MAX_ROUNDS).optional(),
    /**
     * How many batches are played.
     * @default the pattern's length, or the rest of a trace
     */
    rounds: wholeNumber(1, MAX_ROUNDS).optional(),
    /** Seconds between batches. The count is set at the start of each period, and the batch comes at its middle. */
    period: numberBetween(0.5, 3600),
    /** How many clients of a batch one instance serves. */
    capacity: numberBetween(0.001, 1e9),
    /** The predictors to compare. */
    predictors: levels(oneOf(['ema', 'sarima', 'auto'])),
    /** What serves the base load. */
    core: mapOf('{host: central, build: flask}', {
      /**
       * The core host.
       * @default the first host
       */
      host: nameSchema.optional(),
      /**
       * The core's build.
       * @default the build named `flask`, or else the first
       */
      build: nameSchema.optional(),
    }).default({}),
    /**
     * The builds to try on the other hosts.
     * @default all builds
     */
    edges: levels(nameSchema).optional(),
  }),
  z.strictObject({
    ...common,
    /**
     * Measures the time until many instances on one host answer, their memory, and the response time by message
     * size. It follows Bondan et al.
     */
    kind: z.literal('density'),
    /** The numbers of instances to start. */
    instances: levels(wholeNumber(1, 500)),
    /**
     * The sizes in bytes to ask for by `Range`, while the fewest instances run. None may exceed the smallest
     * content.
     */
    messages: levels(bytes),
  }),
  z.strictObject({
    ...common,
    /**
     * Raises the offered rate in steps, and measures the delivered rate, latency and CPU. It follows Perez et al.
     */
    kind: z.literal('saturation'),
    /** The numbers of instances to try. */
    instances: levels(wholeNumber(1, 100)),
    /**
     * The bytes that each request asks for by `Range`, up to the smallest content. `null` asks for the whole
     * content.
     */
    message: bytes.nullable(),
    /**
     * The offered rates, in requests a second. One step may make 200,000 requests, unless a `command` sends them.
     */
    rates: levels(numberBetween(0.1, 1e9)),
    /** Seconds for which each rate is offered. */
    step: numberBetween(0.5, 3600),
    /**
     * A program that sends the load in place of the generator, as for a broker or a database. It runs once for
     * each step, with no shell, and is ended after two steps' length plus `timeout`.
     *
     * It gets `EDGETIDE_RATE`, `EDGETIDE_SECONDS`, `EDGETIDE_ADDRESS`, `EDGETIDE_ADDRESSES` (all of them, with
     * commas), `EDGETIDE_PORT`, `EDGETIDE_NAME`, `EDGETIDE_DNS_ADDRESS` and `EDGETIDE_DNS_PORT` in its
     * environment, and as `$(NAME)` in its words. Its last line must be a JSON object with `delivered`, a rate per
     * second. It may add the mean `latency` in milliseconds.
     */
    command: runFields.command,
  }),
  z.strictObject({
    ...common,
    /**
     * Swaps from the first build to each other one and back under a steady load, and measures latency, CPU and
     * errors. A single build is swapped for a copy of itself. All builds must have the same `path` and `health`.
     * It follows Bartolomeo et al.
     */
    kind: z.literal('hybrid'),
    /** How many instances serve the load. */
    instances: wholeNumber(1, 100),
    /**
     * The bytes that each request asks for by `Range`, up to the smallest content. `null` asks for the whole
     * content.
     */
    message: bytes.nullable(),
    /** The steady load, in requests a second. */
    rate: wholeNumber(1, 20_000),
    /** Seconds of load before the swap, and again after it. */
    steady: wholeNumber(1, 3600),
    /** The pace of the swap, as in a [service](service-file.md#rollout). */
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
  {
    /** Which experiment to run. The shipped scenario of that kind fills in every field that the file leaves out. */
    kind: oneOf(KINDS),
    /**
     * The fields that `--quick` lays over the rest. They add to the kind's own quick fields. Those take one size,
     * which is your first if you have images of your own. They keep your `links`, and play five rows of a trace.
     */
    quick: z.looseObject({}, 'must be a map of the fields that --quick changes').optional(),
  },
  'must be a map with at least a kind',
);
