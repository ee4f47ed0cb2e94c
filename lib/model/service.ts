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
  if (service.capacity === undefined) {
    const message = 'needs a capacity of the service too; give it one, or leave both out to have it learned';
    return own === undefined ? undefined : { path, message };
  }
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
    z.strictObject({
      /** The path for a `GET`, which passes with a status under 400. It starts with `/` and holds no spaces. */
      path: matching(/^\/[!-~]{0,1023}$/, 'must start with / and hold no spaces'),
    }),
  ],
  'must be tcp, ping or a map such as {path: /healthz}',
);

/** Seconds for which an instance may fail every probe before it is replaced. */
export const restartAfterSchema = numberBetween(1, 86_400);

/** Fields that reach the agent as they are written. A change holds for later instances, and restarts none. */
export const agentFields = {
  /**
   * Seconds between the probes of a starting instance. A change restarts nothing.
   * @default 3 ms at first, slowing to 100 ms after a second
   */
  probeEvery: numberBetween(0.01, 60).optional(),
  /**
   * Seconds from asking an instance to stop until it is killed. A container or process is asked with SIGTERM.
   * Docker also uses this value when the host shuts down. A change restarts nothing.
   *
   * If the field is not set, a container is killed after 3 s when it has no writable volume and its first
   * process has no handler for the stop signal. So is a Xen guest that does not take up the request. An agent
   * that takes its instances with it, as in the demo or with `--ephemeral`, waits 3 s at most.
   *
   * ClickOS, MiniCache, MirageOS and Linux guests are asked to shut down. Other guests are destroyed at once. A
   * MirageOS application that does not listen for the request takes the whole time.
   * @default SERVICE_DEFAULTS.stopTimeout
   */
  stopTimeout: numberBetween(0, 3600).optional(),
};

const replicasSchema = z
  .strictObject(
    {
      /**
       * The fewest instances. With 0 the service begins asleep, wakes at a lookup, and stops again after `idle`. A
       * stateful service takes 0 or 1.
       */
      min: wholeNumber(0, MOST_REPLICAS).default(SERVICE_DEFAULTS.min),
      /**
       * The most instances. It must not be below `min`, and its default rises to `min`. It has no effect on a
       * stateful service.
       * @default SERVICE_DEFAULTS.max
       */
      max: wholeNumber(1, MOST_REPLICAS).optional(),
      /**
       * How many instances to keep booted, probed and paused beside those that serve. They use no CPU, but keep
       * their memory, their address and their place in the host's limits. The pool shrinks as the service nears
       * `max`.
       *
       * A paused program misses its timers, and its own connections may time out, so prefer an HTTP `health` check.
       * Kubernetes clusters keep no warm instances. A stateful or `stop-first` service can have none.
       * @default 0
       */
      warm: wholeNumber(0, MOST_REPLICAS).optional(),
      /**
       * Seconds with no new or open connection after which a service with `min: 0` stops, whatever the
       * forecast says. A lookup that no connection follows counts for at most 15 s, unless demand is lookups or
       * connections cannot be counted.
       * @default SERVICE_DEFAULTS.idle
       */
      idle: numberBetween(1, 604_800).optional(),
    },
    'must be a map such as {min: 1, max: 10}',
  )
  .transform(({ min, max, ...rest }) => ({ min, max: max ?? Math.max(min, SERVICE_DEFAULTS.max), ...rest }))
  .refine(({ min, max }) => min <= max, { path: ['min'], error: 'must not be above replicas.max' });

const fieldsSchema = z.strictObject(
  {
    /**
     * The service's name. The service answers at `<name>.<zone>`. A new service cannot be called `ns`, which is
     * kept for the name servers.
     */
    name: nameSchema,
    /**
     * The port that clients connect to. Instances listen on it too, unless they have a `targetPort`. A change
     * replaces the instances with no steps and no rollback.
     */
    port: wholeNumber(1, 65_535),
    ...ingressFields,
    /**
     * The demand that one instance serves. Without it, the service learns what an instance can do, and its count
     * follows its load. Outside demand needs it. It must be above 0, and has one of three forms:
     *
     * - A number, such as `20`, is a count in each interval. For outside demand it is in that figure's unit.
     * - A rate, such as `200/s`, is a count per `s`, `min` or `h`.
     * - CPU, such as `0.6 cpu`, keeps each instance at about that share of a core. Demand, history and forecasts
     *   are then in millicores. The value must be below `resources.cpus`, and below `1 cpu` for a program that
     *   uses one core.
     *
     * Stay below what an instance really serves. Clients that wait for each answer never send more than that, so
     * the service would not grow. After a change between a count and CPU, predictors and charts use only the
     * history in the present unit, and the rest is kept. A rollback keeps the new unit, and does not undo adding or
     * removing this field.
     * @default learned
     */
    capacity: capacitySchema.optional(),
    /**
     * The seconds within which a request should be answered, waiting included. A shorter time runs more instances.
     * It cannot be combined with `capacity`. A change restarts nothing.
     * @default a request’s own work, and a wait of up to 1 s
     */
    responseTime: numberBetween(0.001, 3600).optional(),
    /** The limits of the instance count, over all sites. Narrower limits also narrow a pinned or paused count. */
    replicas: replicasSchema.prefault({}),
    /**
     * How the host's agent probes an instance, at the instance's own address. A change rolls out.
     *
     * - `tcp` passes when the port takes a connection. The kernel does that even for a program that hangs.
     * - `ping` passes when the address answers a ping, which suits a network function. The host must be routed and
     *   have the `ping` program. It cannot be combined with `tls`, `protocol` or `proxyProtocol`.
     * - `{path: /healthz}` sends an HTTP request.
     *
     * A ready instance is probed every second, so give a path if `/` is costly. It becomes unready when three
     * probes in a row fail or take over 3 s. A request has the user agent `edgetide-probe`. Its `Host` is the
     * first of the `hostnames` that the instance started with, or else `<name>.<zone>`, or the bare name while the
     * agent knows no zone.
     * @default a `GET /` that passes with a status under 500 if `protocol` is `http`, and otherwise `tcp`
     */
    health: healthSchema.optional(),
    /**
     * Seconds that an instance has from its boot to its first passed probe. A resumed or undrained instance that
     * has served before gets `restartAfter`, if that is longer.
     * @default SERVICE_DEFAULTS.startTimeout
     */
    startTimeout: numberBetween(1, 3600).optional(),
    ...agentFields,
    /**
     * The most seconds that a draining instance waits for its open connections to close. A Pod of a routed cluster
     * always waits this long. For a stateful or `stop-first` service the default is
     * SERVICE_DEFAULTS.stopFirstDrainTimeout.
     * @default SERVICE_DEFAULTS.drainTimeout
     */
    drainTimeout: numberBetween(0, 86_400).optional(),
    /**
     * Seconds for which an instance may fail every probe before it is replaced. Set it above the longest request
     * that blocks the whole program. A change rolls out.
     * @default SERVICE_DEFAULTS.restartAfter
     */
    restartAfter: restartAfterSchema.optional(),
    /**
     * Whether every host that could run the service pulls its image once it is applied. Kubernetes clusters never
     * do. A change restarts nothing and removes no image, so to measure starts with their pull, turn it off before
     * the first apply.
     *
     * Each host that is up and not drained pulls the build that it would run, or under a `goal` every build that it
     * can run. Every such pull counts against a hosted registry's rate limit. `edgetide status` shows the progress.
     *
     * - A host pulls one image at a time, in the order of the services' names. It takes up to 1,000 images, and
     *   further services pull when they deploy.
     * - A deploy shares a running pull of its own image. It interrupts a pull of another image, which starts again
     *   afterwards.
     * - A failed pull is retried within 1 s, then 2 s, and so on up to 5 minutes, or at once after a new login. An
     *   image that someone removes is pulled again within 5 minutes.
     * - A pull stops when the image is no longer wanted, but an image that has arrived stays.
     * - A unikernel that is pulled ahead evicts only images that are neither in use nor wanted ahead, or else fails.
     *   A deploy may evict those that are wanted ahead.
     * - No container is pulled ahead while Docker's disk has under 2Gi free, if the agent can see Docker's data folder.
     * @default true
     */
    pullAhead: z.boolean('must be true or false').optional(),
    /**
     * Which host gets the next instance. A scale-down takes from the opposite end. If this field is not set and
     * the service has a `goal`, the goal orders the hosts instead.
     *
     * - `spread` picks the host with the fewest of this service's instances.
     * - `fewest` picks the host with the fewest instances of all services, as in Valsamas et al.
     * - `most-free` picks the host whose free CPU and memory would hold the most such instances. An instance
     *   counts as its `resources`, or as 0.1 CPU and 64Mi. A host counts its measured use, or its reservations if
     *   those are more. A Xen host counts only reservations.
     * - `pack` picks the host with the most instances that still has room. It fills a host up to its
     *   `--max-instances`, its addresses or its reserved memory, so set one of those.
     * - `image-present` picks a host that has the image.
     *
     * Ties go to the host with the fewest of the service's instances, and then the fewest of all. No strategy
     * moves a running instance. A scale-down removes unready instances first and idle ones next, except that
     * `spread` leaves a host its last instance while another host has several. Within a host, the instance with
     * the fewest connections goes.
     * @default "spread"
     */
    placement: placementSchema.optional(),
    /**
     * Lets Edgetide choose the build for each new instance, from measured profiles. It chooses among all builds,
     * or those that `use` lists, up to 16. The goal also orders the hosts, unless `placement` is set.
     *
     * - `fastest-start` compares the boot time, plus the pull where the image is missing. A warm or draining
     *   instance counts as no time. This goal never replaces running instances.
     * - `least-cpu` compares CPU per request. It learns nothing from a service without traffic.
     * - `least-memory` compares the memory of ready instances.
     * - `lowest-latency` compares the time that a probe takes. Use `health: {path}`, since the kernel answers a
     *   `tcp` probe.
     *
     * When the count rises, new instances get the build that got the last ones, unless another is over 20% better.
     * Hosts with about the same figure share them. When the count falls, the worst build's instances go first, or
     * under `fastest-start` those that are quickest to get back. A build whose start fails gets no instance for 10
     * minutes, unless no other build has room.
     *
     * A build that is over 20% better for 5 minutes, with 5 samples of each build, replaces the running instances with
     * no dip in capacity. Each such change doubles the wait for the next, up to 21 hours, until the orchestrator
     * restarts.
     *
     * A build with no figure yet counts as the best possible, apart from its pull, and gets one new instance. If the
     * count does not rise, it replaces one instance after the same wait. If no build has a figure, the first is used,
     * or under `fastest-start` the build with the shortest pull.
     *
     * A service with a goal cannot be stateful, have a fixed mix or be swapped.
     */
    goal: goalSchema.optional(),
    /**
     * Fixes one build for the steady load, and leaves the rest to the `goal`, which must be set. While that build
     * has no room anywhere, the goal fills its place.
     */
    base: baseSchema.optional(),
    /** How a new release takes over from the old one. A change of these settings restarts nothing. */
    rollout: rolloutSettingsSchema.optional(),
    ...runFields,
    /**
     * Which builds run. A change rolls out. `edgetide swap` stores a new value here, so change your file too.
     *
     * - A name runs that build.
     * - With a list, each host runs the first build that it can and may run.
     * - A map such as `{blue: 80, green: 20}` is a fixed mix, and gives each build's share of the clients. Each
     *   build is sized for its share and gets at least one instance. A count that is held below the number of
     *   builds runs only the largest shares. A stateful service cannot have a mix.
     * @default the first build, or all builds under a `goal`
     */
    use: useSchema.optional(),
    /**
     * The ways to run the service, by name. There must be at least one, and a name cannot be only digits. Each
     * build also answers at `<build>.<name>.<zone>`.
     */
    builds: z.record(
      // JavaScript puts all-digit keys first, which would change which build is "the first".
      nameSchema.regex(/\D/, 'must have a letter in its name'),
      buildSchema,
      'must be a map of named builds, such as {nginx: {runtime: docker, image: nginx:1.27}}',
    ),
  },
  'must be a map with name, port and builds',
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
  if (service.responseTime !== undefined && service.capacity !== undefined)
    fault(['responseTime'], 'cannot be kept while `capacity` fixes what an instance serves; remove one of the two');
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
    remedy: 'Correct that and apply it again; docs/reference/service-file.md lists every field.',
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
