import { z } from 'zod';
import { nameSchema } from './fields.ts';

export const MOST_ZONES = 16;
export const MOST_SERVERS = 32;
/** The largest DNS message, in base64. */
const messageSchema = z.base64().max(87_380);
const zoneNameSchema = z
  .string()
  .max(125)
  .regex(/^[a-z0-9-]{1,63}(\.[a-z0-9-]{1,63})*$/, 'must be a domain name in lower case');

const endpointSchema = z.object({ address: z.union([z.ipv4(), z.ipv6()]), port: z.int().min(1).max(65_535) });
export type Endpoint = z.output<typeof endpointSchema>;

/** What an agent's resolver must know of the fleet. */
export const resolverPlanSchema = z.object({
  epoch: z.int().nonnegative(),
  /** The host's site, unless that is `default`. */
  site: nameSchema.optional(),
  /** `servers` are tried in order, and after them the link to the orchestrator. */
  zones: z
    .array(z.object({ name: zoneNameSchema, servers: z.array(endpointSchema).max(MOST_SERVERS) }))
    .max(MOST_ZONES),
});
export type ResolverPlan = z.output<typeof resolverPlanSchema>;

/** The agent's answer to a plan. */
export const resolverReportSchema = z.object({ problem: z.string().optional() });
export type ResolverReport = z.output<typeof resolverReportSchema>;

/** A query that the orchestrator is to put to its own name server. */
export const lookupEventSchema = z.object({
  type: z.literal('lookup'),
  id: z.string().max(64),
  zone: zoneNameSchema,
  transport: z.enum(['udp', 'tcp']),
  query: messageSchema,
});
export type LookupEvent = z.output<typeof lookupEventSchema>;

/** The answer to a lookup event. It has no `reply` if the name server gave none. */
export const lookupReplySchema = z.object({ id: z.string().max(64), reply: messageSchema.optional() });
export type LookupReply = z.output<typeof lookupReplySchema>;
