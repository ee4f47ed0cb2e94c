import { z } from 'zod';
import { type Build, buildSchema, runFields, runtimeFaults } from './build.ts';
import { buildsToChoose, capacitySchema, isMix, namesInUse, type Rated, scalesOnCpu } from './capacity.ts';
import { EdgetideError } from './errors.ts';
import { fieldsOf, matching, nameSchema, numberBetween, wholeNumber } from './fields.ts';
import { ingressFaults, ingressFields } from './ingress.ts';
import { rolloutSettingsSchema } from './rollout.ts';
import { baseSchema, goalSchema, MOST_BUILDS_TO_CHOOSE, placementSchema } from './strategy.ts';
import { isCpu, millicoresIn } from './units.ts';
import { type Subject, validate } from './validate.ts';
import { dataSourcesOf, SHARING_ADVICE } from './volume.ts';

/**
 * Returns why a build's capacity cannot work, with the path of the capacity at fault. Pass the build with its inherited
 * fields.
 */
function capacityFault(
  service: Pick<Rated, 'capacity'>,
  name: string,
  { capacity: own, resources }: Build,
): { path: string[]; message: string } | undefined {
  const path = own === undefined ? ['capacity'] : ['builds', name, 'capacity'];
  const capacity = own ?? service.capacity;
  if (isCpu(capacity) !== scalesOnCpu(service)) {
    const unit = scalesOnCpu(service) ? 'CPU, such as 0.6 cpu' : 'a count or a rate, such as 200/s';
    return { path, message: `must be in the unit of the service’s capacity: ${unit}` };
  }
  const limit = resources?.cpus;
  if (limit === undefined || !(millicoresIn(capacity) >= limit * 1000)) return undefined;
  return { path, message: `must be below the ${limit} cpu that resources.cpus lets build ${name} use` };
}

export const MOST_REPLICAS = 10_000;
export const LARGEST_SERVICE_BYTES: number = 128 * 1024;
export const SERVICE_DEFAULTS = {
  min: 1,
  max: 10,
  idle: 300,
  health: 'tcp',
  startTimeout: 60,
  drainTimeout: 120,
  // Nothing replaces the instance meanwhile, and a database's clients never hang up by themselves.
  stopFirstDrainTimeout: 10,
  stopTimeout: 30,
  restartAfter: 300,
} as const;

const USE_RULE = 'must be a build’s name, a list of them, or a mix with shares above 0, such as {blue: 80, green: 20}';

const useSchema = z.union(
  [
    nameSchema,
    z.array(nameSchema).min(1),
    z.record(nameSchema, z.number().positive(USE_RULE)).refine((mix) => Object.keys(mix).length > 0, USE_RULE),
  ],
  USE_RULE,
);

export const healthSchema = z.union(
  [
    z.enum(['tcp', 'ping']),
    z.strictObject({ path: matching(/^\/[!-~]{0,1023}$/, 'must start with / and hold no spaces') }),
  ],
  'must be tcp, ping or a map such as {path: /healthz}',
);

/** Seconds for which an instance may fail every probe before it is replaced. */
export const restartAfterSchema = numberBetween(1, 86_400);

/** Fields that reach the agent as they are written. A change holds for later instances, and restarts none. */
export const agentFields = {
  /** Seconds between the probes of a starting instance. */
  probeEvery: numberBetween(0.01, 60).optional(),
  /** Seconds between asking an instance to stop and killing it. */
  stopTimeout: numberBetween(0, 3600).optional(),
};

const replicasSchema = z
  .strictObject(
    {
      min: wholeNumber(0, MOST_REPLICAS).default(SERVICE_DEFAULTS.min),
      max: wholeNumber(1, MOST_REPLICAS).optional(),
      warm: wholeNumber(0, MOST_REPLICAS).optional(),
      idle: numberBetween(1, 604_800).optional(),
    },
    'must be a map such as {min: 1, max: 10}',
  )
  .transform(({ min, max, ...rest }) => ({ min, max: max ?? Math.max(min, SERVICE_DEFAULTS.max), ...rest }))
  .refine(({ min, max }) => min <= max, { path: ['min'], error: 'must not be above replicas.max' });

const fieldsSchema = z.strictObject(
  {
    name: nameSchema,
    port: wholeNumber(1, 65_535),
    ...ingressFields,
    capacity: capacitySchema,
    replicas: replicasSchema.prefault({}),
    health: healthSchema.optional(),
    startTimeout: numberBetween(1, 3600).optional(),
    ...agentFields,
    drainTimeout: numberBetween(0, 86_400).optional(),

    restartAfter: restartAfterSchema.optional(),
    pullAhead: z.boolean('must be true or false').optional(),
    placement: placementSchema.optional(),
    goal: goalSchema.optional(),
    base: baseSchema.optional(),
    rollout: rolloutSettingsSchema.optional(),
    ...runFields,
    use: useSchema.optional(),
    builds: z.record(
      // JavaScript puts all-digit keys first, which would change which build is "the first".
      nameSchema.regex(/\D/, 'must have a letter in its name'),
      buildSchema,
      'must be a map of named builds, such as {nginx: {runtime: docker, image: nginx:1.27}}',
    ),
  },
  'must be a map with name, port, capacity and builds',
);
export type Service = z.output<typeof fieldsSchema>;

/** Returns the fields that would need more instances at once than a stateful or stop-first service may have. */
function stopFirstFaults(service: Service): [path: string[], message: string][] {
  const { replicas, rollout, goal, use } = service;
  const [source] = dataSourcesOf(service);
  if (source === undefined) {
    const isWarm = rollout?.order === 'stop-first' && !!replicas.warm;
    return isWarm
      ? [[['replicas', 'warm'], 'must be 0, since the service stops an instance before it starts another']]
      : [];
  }
  const cause = `since one instance alone writes the volume ${source}; ${SHARING_ADVICE}`;
  const faults: [isFault: boolean, path: string[], rule: string][] = [
    [replicas.min > 1, ['replicas', 'min'], 'must be 0 or 1'],
    [!!replicas.warm, ['replicas', 'warm'], 'must be 0'],
    [rollout?.order === 'start-first', ['rollout', 'order'], 'must be stop-first'],
    [goal !== undefined, ['goal'], 'cannot choose builds'],
    [isMix(use), ['use'], 'cannot be a mix'],
  ];
  return faults.filter(([isFault]) => isFault).map(([, path, rule]) => [path, `${rule}, ${cause}`]);
}

function checkBuilds(service: Service, context: z.RefinementCtx): void {
  const fault = (path: string[], message: string): void => context.addIssue({ code: 'custom', path, message });
  for (const [field, message] of ingressFaults(service)) fault([field], message);
  for (const [path, message] of stopFirstFaults(service)) fault(path, message);
  const names = Object.keys(service.builds);
  if (names.length === 0) fault(['builds'], 'must name at least one build');
  else if (!buildsToChoose(service).every((name) => names.includes(name))) {
    fault(['use'], `must name one of the builds (${names.join(', ')})`);
  }
  const { goal, base, use } = service;
  if (base && !goal) fault(['base'], 'needs a goal for the rest of the load, such as goal: fastest-start');
  if (base && !names.includes(base.build))
    fault(['base', 'build'], `must name one of the builds (${names.join(', ')})`);
  if (goal && isMix(use)) fault(['goal'], 'cannot choose builds while `use` fixes a mix');
  if (goal && buildsToChoose(service).length > MOST_BUILDS_TO_CHOOSE) {
    fault(['goal'], `can choose among at most ${MOST_BUILDS_TO_CHOOSE} builds, so list some under \`use\``);
  }
  for (const [name, own] of Object.entries(service.builds)) {
    const misfit = capacityFault(service, name, inherit(service, own));
    if (misfit) fault(misfit.path, misfit.message);
    for (const { field, key, message } of runtimeFaults(inherit(service, own))) {
      const path = key === undefined ? [field] : [field, key];
      const isOwn = key === undefined ? field in own || !(field in service) : key in Object(own[field]);
      if (isOwn) fault(['builds', name, ...path], message);
      else fault(path, `${message} ${key === undefined ? `of build ${name}` : `(build ${name})`}`);
    }
  }
}

export const serviceSchema = fieldsSchema.superRefine(checkBuilds, { when: ({ issues }) => issues.length === 0 });

export function parseService(input: unknown, subject: Partial<Subject> = {}): Service {
  return validate(serviceSchema, input, {
    name: 'The service',
    remedy: 'Correct that and apply it again; docs/services.md lists every field.',
    ...subject,
  });
}

export function checkServiceSize(bytes: number, name: string): void {
  if (bytes <= LARGEST_SERVICE_BYTES) return;
  const problem = `${name} is over the limit of ${LARGEST_SERVICE_BYTES / 1024} KiB for a service.`;
  throw new EdgetideError('invalid', problem, 'Put large content in the image or in a volume.');
}

function inherit(service: Service, build: Build): Build {
  const files = (service.files ?? build.files) && { ...service.files, ...build.files };
  const env = (service.env ?? build.env) && { ...service.env, ...build.env };
  const resources = (service.resources ?? build.resources) && { ...service.resources, ...build.resources };
  const hostLabels = (service.hostLabels ?? build.hostLabels) && { ...service.hostLabels, ...build.hostLabels };
  return { ...fieldsOf(service, runFields), ...build, env, files, resources, hostLabels };
}

export type NamedBuild = Build & { name: string };

/** Returns a build with the fields that it inherits from its service filled in. */
export function buildNamed(service: Service, name: string): NamedBuild {
  const build = service.builds[name];
  if (!build) throw new Error(`service ${service.name} has no build ${name}`);
  return { name, ...inherit(service, build) };
}

/** Returns the builds of a mix, or those in order of preference, of which each host runs the first that it can. */
export function buildsInUse(service: Service): NamedBuild[] {
  return namesInUse(service).map((name) => buildNamed(service, name));
}

export function withinLimits(count: number, { replicas }: Pick<Service, 'replicas'>): number {
  return Math.min(Math.max(count, replicas.min), replicas.max);
}

/**
 * Returns how many to keep warm beside `count`. One that would take the service past its maximum could never be used.
 */
export function warmBeside(count: number, { replicas: { warm = 0, max } }: Pick<Service, 'replicas'>): number {
  return Math.max(Math.min(warm, max - count), 0);
}

/** Whether an instance is stopped before its replacement starts. */
export function stopsFirst(service: Service): boolean {
  return service.rollout?.order === 'stop-first' || dataSourcesOf(service).length > 0;
}

/** Returns how long a service with a minimum of 0 goes unused before it stops. */
export function idleSeconds({ replicas }: Pick<Service, 'replicas'>): number {
  return replicas.idle ?? SERVICE_DEFAULTS.idle;
}
