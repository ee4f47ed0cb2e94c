import { z } from 'zod';
import { numberBetween } from './fields.ts';
import { figuresSchema, hostInfoSchema } from './host.ts';
import { registryAccessSchema } from './image.ts';
import { instanceIdSchema, instanceReportSchema, instanceSpecSchema } from './instance.ts';
import { rationSchema } from './load.ts';
import { imageReportSchema, imagesEventSchema } from './pull-ahead.ts';
import { lookupEventSchema } from './resolver.ts';
import { responsesSchema } from './responses.ts';
import { secretValuesSchema } from './secret.ts';
import { agentFields } from './service.ts';

/** It stays the same across protocols, so that an orchestrator can follow any agent's events. */
export const AGENT_API = '/v1';
export const DEFAULT_AGENT_PORT = 7100;
export const HEARTBEAT_MS = 1000;
/** How long an agent reports connections ten times a second, after `reportNow`. */
export const REPORT_NOW_MS = 2000;
/** How long an agent keeps its rations after `setRations`. */
export const RATIONS_LAPSE_MS = 30_000;

/** Names the sender's epoch, on a request whose body does not. */
export const EPOCH_HEADER = 'edgetide-epoch';
export const epochSchema = z.int().nonnegative();

const commandFields = {
  /** Rises with each command for an instance; an agent ignores one that it has already passed. */
  version: z.int().positive(),
  /** Of the leader that sends it; an agent refuses one from before the highest that it has seen. */
  epoch: epochSchema,
  /** Seconds for which resolvers may keep the instance's address. */
  ttl: numberBetween(0, 2 ** 31),
};

const startFields = {
  spec: instanceSpecSchema,
  /** For this pull only: it is added on delivery, and neither side stores it with the command. */
  registry: registryAccessSchema.optional(),
  /** Those that the spec names. They too are added on delivery. */
  secrets: secretValuesSchema.optional(),
};

const drainTimeout = numberBetween(0, 86_400);

export const commandSchema = z.discriminatedUnion('goal', [
  z.object({ ...commandFields, goal: z.literal('ready'), ...startFields }),
  z.object({ ...commandFields, goal: z.literal('warm'), ...startFields, drainTimeout }),
  z.object({ ...commandFields, goal: z.literal('gone'), drainTimeout, stopTimeout: agentFields.stopTimeout }),
]);
export type Command = z.output<typeof commandSchema>;
/** One that starts the instance if there is none. */
export type KeepCommand = Exclude<Command, { goal: 'gone' }>;

export const rationListSchema = z.object({ services: z.record(z.string(), rationSchema) });

export const agentStateSchema = z.object({
  host: hostInfoSchema,
  instances: z.array(instanceReportSchema),
  /** Those on its list to pull ahead. */
  images: z.array(imageReportSchema).optional(),
  /** The highest that it has seen. */
  epoch: epochSchema.optional(),
  /** The ID of the fleet that it belongs to, or null if it is free. Protocol 1 has no fleet IDs. */
  fleet: z.string().nullable().optional(),
  /** Set in a snapshot if the reader claimed the agent, and another orchestrator of the same epoch has it. */
  rival: z.literal(true).optional(),
});
export type AgentState = z.output<typeof agentStateSchema>;

export const connectionsSchema = z.object({
  /** Since the last report. */
  opened: z.int().nonnegative(),
  open: z.int().nonnegative(),
  /** Since the last report, where HTTP is terminated. */
  requests: z.int().nonnegative().optional(),
  /** Of those requests, the ones that were answered with a status of 500 or more. */
  errors: z.int().nonnegative().optional(),
  /** The mean of `open` since the last report. */
  busy: z.number().nonnegative().optional(),
  /** The requests that ended since the last report, and the milliseconds that they spent at the instance. */
  answered: z.int().nonnegative().optional(),
  servedMs: z.number().nonnegative().optional(),
  /** The milliseconds since the last report for which it held no request. */
  idleMs: z.number().nonnegative().optional(),
  /** Of the `open` connections, those that the program has yet to accept. */
  unaccepted: z.int().nonnegative().optional(),
});
export type Connections = z.output<typeof connectionsSchema>;

/** Requests where they are counted, since keep-alive and HTTP/2 hide them. Elsewhere a connection stands for one. */
export function arrivalsIn({ opened, requests }: Connections): number {
  return requests ?? opened;
}

const connectionsEventSchema = z.object({
  type: z.literal('connections'),
  /** Every one that may have clients; null where they cannot be counted. */
  instances: z.record(z.string(), connectionsSchema.nullable()),
  /** The time that this report covers, by the agent's clock, since reports can arrive in a bunch. */
  spanMs: z.number().nonnegative(),
  /** By service, the requests that wait in the host's proxy for an instance with room, if there are any. */
  queued: z.record(z.string(), z.int().positive()).optional(),
  /** By service, the requests that the host's proxy finished since the last report, if there are any. */
  responses: z.record(z.string(), responsesSchema).optional(),
});
export type ConnectionsEvent = z.output<typeof connectionsEventSchema>;

/** Each line of the stream has a `type`. In every protocol, the first line is a `snapshot` that has `host.protocol`. */
export const agentEventSchema = z.discriminatedUnion('type', [
  /** Has the agent's whole state. It comes first, and again if the host's info changes. */
  agentStateSchema.extend({ type: z.literal('snapshot') }),
  /** An instance has changed. */
  z.object({ type: z.literal('instance'), instance: instanceReportSchema }),
  /** An instance is gone. `removal` is the milliseconds that stopping it took, without draining. */
  z.object({
    type: z.literal('gone'),
    id: instanceIdSchema,
    removal: z.number().nonnegative().optional(),
  }),
  /** Has what the host and its instances use. It comes every 2 s. */
  figuresSchema.extend({ type: z.literal('figures') }),
  /** Counts each instance's connections and requests over the last `spanMs`. It comes every second. */
  connectionsEventSchema,
  /**
   * Has the images to pull ahead that have `changed`, and those that were `dropped` from the list. An image is
   * `waiting`, `pulling`, `held`, or `failed` with a `reason`.
   */
  imagesEventSchema,
  /** Names the services whose clients wait on a forwarded host. It comes at once, and then each second while any do. */
  z.object({ type: z.literal('waiting'), services: z.array(z.string()) }),
  /** Passes on a DNS query from an instance. While a leader is connected, no other reader gets this event. */
  lookupEventSchema,
  /**
   * Comes every second, with the highest epoch that the agent has seen. While no leader of that epoch is connected,
   * `unledMs` says for how long. `rollCall` asks the leader to show that it is still there.
   */
  z.object({
    type: z.literal('heartbeat'),
    epoch: epochSchema.optional(),
    unledMs: z.number().nonnegative().optional(),
    rollCall: z.literal(true).optional(),
  }),
]);
export type AgentEvent = z.output<typeof agentEventSchema> & {
  /** Set by the reader of a snapshot in another protocol, if it could not read every instance. */
  isPartial?: boolean;
};
