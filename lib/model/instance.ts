import { z } from 'zod';
import { buildSchema, plainEnvSchema, verbatimFields } from './build.ts';
import { nameSchema, numberBetween, toNumber, wholeNumber } from './fields.ts';
import { hostnameSchema } from './hostname.ts';
import { pullProgressSchema } from './image.ts';
import { portModeSchema } from './ingress.ts';
import { RUNTIMES } from './runtimes.ts';
import { agentFields, healthSchema, restartAfterSchema } from './service.ts';
import { validate } from './validate.ts';
import { bindsSchema } from './volume.ts';

/** An ID names files and containers, so it is held to a DNS label. */
export const instanceIdSchema: z.ZodString = z.string().regex(/^[a-z0-9][a-z0-9-]{0,62}$/, 'must be a DNS label');

const labelFields = {
  service: nameSchema,
  site: nameSchema,
  build: nameSchema,
  revision: z.int(),
  /** Differs between two instances exactly when one would have to restart to become the other. */
  release: z.string().max(64),
};

/** All that an agent needs to start one instance. */
export const instanceSpecSchema = z.object({
  ...labelFields,
  ...buildSchema.pick({
    runtime: true,
    image: true,
    files: true,
    ociRuntime: true,
    runtimeClass: true,
  }).shape,
  ...verbatimFields,
  volumes: bindsSchema.optional(),
  /** Paths at which it gets empty space of its own, which is deleted with it. */
  scratch: z.array(z.string()).optional(),
  /** The instance must not start while another of its service runs on its host. */
  exclusive: z.boolean().optional(),
  env: plainEnvSchema.optional(),
  /** The name of a secret for each of these variables. */
  secretEnv: plainEnvSchema.optional(),
  /** Where the instance listens. */
  port: wholeNumber(1, 65_535),
  /** Where clients connect, if that is another port, which only a forwarded host can offer. */
  publicPort: wholeNumber(1, 65_535).optional(),
  /** Absent for plain TCP on a port where that is usual, and from an orchestrator that sends no ingress routes. */
  mode: portModeSchema.optional(),
  /** Each connection to it begins with a PROXY header. */
  proxyProtocol: z.boolean().optional(),
  health: healthSchema,
  /** In place of the `tcp` probe, a request for / that must give a status under 500. */
  httpProbe: z.boolean().optional(),
  /** The Host of its probes. */
  probeHost: hostnameSchema.optional(),
  cpus: z.number().positive().optional(),
  /** In bytes. */
  memory: z.int().positive().optional(),
  startTimeout: numberBetween(0.1, 3600),
  ...agentFields,

  restartAfter: restartAfterSchema.optional(),
  /** The only hosts that may run it, by their names in the fleet. */
  hosts: buildSchema.shape.hosts,
  /** The labels that a host must have to run it. */
  hostLabels: buildSchema.shape.hostLabels,
  /** Its service scales on the CPU that it uses. */
  metered: z.boolean().optional(),
  /** The architectures that the image was made for, if they are known. */
  architectures: z.array(z.string()).optional(),
  /** What the image was made for, where its runtime has several hypervisors and a host may lack some. */
  targets: z.array(z.object({ hypervisor: z.string(), architecture: z.string() })).optional(),
});
export type InstanceSpec = z.output<typeof instanceSpecSchema>;

/** How an instance's start went. The times are in milliseconds. */
const startupSchema = z.object({
  /** `local` is the vertical case of Valsamas et al., and `pulled` the horizontal one. */
  image: z.enum(['local', 'pulled']),
  pull: z.number(),
  boot: z.number(),
  probe: z.number(),
});
export type Startup = z.output<typeof startupSchema>;
export type ImageSource = Startup['image'];

/** The HAProxy weight of an instance that has been given no other. */
export const FULL_WEIGHT = 100;
const weightSchema = wholeNumber(1, FULL_WEIGHT);
export const weightRequestSchema = z.object({ weight: weightSchema });

/** An instance as its agent sees it. Times are Unix milliseconds. */
export const instanceReportSchema = z.object({
  id: instanceIdSchema,
  ...labelFields,
  runtime: z.enum(RUNTIMES),
  memory: z.number().optional(),
  /** An `unready` one was ready and now misses its probes. It keeps its connections, and is ready again once well. */
  state: z.enum(['starting', 'ready', 'unready', 'warm', 'draining', 'failed']),
  /** `stopping` is the last step of a removal, from which there is no way back. */
  phase: z.enum(['pulling', 'booting', 'probing', 'pausing', 'resuming', 'stopping']).optional(),
  /** It is warm, or on its way there. */
  standby: z.boolean().optional(),
  address: z.union([z.ipv4(), z.ipv6()]).optional(),
  /** On a forwarded host, where clients reach it instead. */
  hostAddress: z.union([z.ipv4(), z.ipv6()]).optional(),
  /** On a forwarded host, its share of that host's clients, relative to the others'. */
  weight: weightSchema.optional(),
  /** Where clients connect. */
  port: z.int().optional(),
  mode: portModeSchema.optional(),
  /** Why it failed, is unready, or has not yet passed a probe. */
  reason: z.string().optional(),
  /** The version of the last command that the agent took for it. */
  version: z.int(),
  createdAt: z.number(),
  readyAt: z.number().optional(),
  /** Set while its image is being pulled. */
  progress: pullProgressSchema.optional(),
  /** Set once it has passed a probe. */
  startup: startupSchema.optional(),
});
export type InstanceReport = z.output<typeof instanceReportSchema>;

/** An instance as the fleet sees it. */
export const instanceSchema = instanceReportSchema.extend({
  host: z.string(),
  // The instance store keeps an agent's last report, so `unknown` appears only in what is shown of it.
  state: z
    .enum([...instanceReportSchema.shape.state.options, 'unknown'])
    .describe('An unready one misses its probes, and an unknown one is on an unreachable host'),
  lastResort: z
    .boolean()
    .optional()
    .describe('It is unready or unknown, but DNS still names it, since its service has no ready instance'),
});
export type Instance = z.output<typeof instanceSchema>;

/** One start that passed its probe, as history keeps it. */
export const deploySchema = instanceSchema
  .pick({ id: true, host: true, service: true, site: true, build: true, runtime: true })
  .extend({
    time: z.number(),
    ...startupSchema.shape,
    removal: z
      .number()
      .optional()
      .describe('Once it is gone: the milliseconds that stopping it took, without draining'),
  });
export type Deploy = z.output<typeof deploySchema>;

export function secretNamesOf({ secretEnv = {}, files = {} }: Pick<InstanceSpec, 'secretEnv' | 'files'>): string[] {
  return [...new Set([...Object.values(secretEnv), ...Object.values(files).flatMap(({ secret }) => secret ?? [])])];
}

export function publicPortOf({ port, publicPort }: Pick<InstanceSpec, 'port' | 'publicPort'>): number {
  return publicPort ?? port;
}

export function labelsOf(
  spec: InstanceSpec,
): Pick<
  InstanceReport,
  'service' | 'site' | 'build' | 'revision' | 'release' | 'runtime' | 'memory' | 'port' | 'mode'
> {
  const { service, site, build, revision, release, runtime, memory, mode } = spec;
  return { service, site, build, revision, release, runtime, memory, port: publicPortOf(spec), ...(mode && { mode }) };
}

/** Whether the instance has been given clients and is not being removed, healthy or not. */
export function isInService({ state }: Pick<Instance, 'state'>): boolean {
  return state === 'ready' || state === 'unready';
}

/** Whether DNS sends clients to the instance. */
export function isInRotation({ state, lastResort }: Pick<Instance, 'state' | 'lastResort'>): boolean {
  return state === 'ready' || lastResort === true;
}

/** Whether the instance counts towards its service's target. An unready one does, though it is no ready capacity. */
export function isActive({ state, standby }: Pick<Instance, 'state' | 'standby'>): boolean {
  return isInService({ state }) || (state === 'starting' && !standby);
}

export const DEFAULT_LOG_LINES = 100;

/** Parses the number of log lines that a request asks for. */
export function parseLogLines(lines: unknown): number {
  const subject = { name: 'The number of lines', remedy: 'Ask for fewer.' };
  return validate(wholeNumber(1, 10_000), toNumber(lines ?? DEFAULT_LOG_LINES), subject);
}
