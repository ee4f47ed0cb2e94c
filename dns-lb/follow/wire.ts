/** The version of the messages between a follower and its orchestrator, which docs/name-servers.md describes. */

import { z } from 'zod';
import { EdgetideError } from '../../lib/model/errors.ts';
import { domainSchema, followerSchema, followerStatusSchema, MOST_NAME_SERVERS } from '../../lib/model/name-servers.ts';
import { MOST_ZONES } from '../../lib/model/resolver.ts';
import { quote, validate } from '../../lib/model/validate.ts';
import { patchSchema, shortText, tableSchema } from '../table.ts';

export const FEED_FORMAT = 1;
/** How long an orchestrator with no news keeps a name server's request waiting. */
export const POLL_MS = 1000;
export const MOST_PATCHES = 256;
/** The most counts in one report, each for one name and site. */
export const MOST_COUNTED = 100_000;

const format = z.literal(FEED_FORMAT);

const run = z.string().min(1).max(64);

const ordinal = z.int().nonnegative();

export const zoneSettingsSchema = z.object({
  zone: domainSchema,
  ttl: ordinal.max(86_400),
  nameServer: domainSchema.optional(),
  rateLimit: ordinal.optional(),
});
export type ZoneSettings = z.output<typeof zoneSettingsSchema>;

const countsSchema = z.array(z.tuple([shortText, ordinal.max(2 ** 32)])).max(MOST_COUNTED);

const tallySchema = z.object({
  round: ordinal.describe('The one that had just begun when these were taken'),
  counts: countsSchema.describe('Lookups by name and clients’ site'),
  whole: z.boolean().describe('It counted throughout the round before'),
});
export type RoundTally = z.output<typeof tallySchema>;

export const syncRequestSchema = followerSchema.extend({
  format,
  run: run.describe('Differs for each process'),
  have: z.object({ feed: run, position: ordinal, round: ordinal }).optional().describe('From the last answer'),
  withheld: z.boolean().optional().describe('It still answers from an earlier table'),
  tally: tallySchema.optional(),
  goodbye: countsSchema.optional().describe('It has stopped answering, and these are its last lookups'),
});
export type SyncRequest = z.output<typeof syncRequestSchema>;

export const syncAnswerSchema = z.object({
  format,
  epoch: ordinal.optional().describe('Absent while it is stalled'),
  feed: run.describe('Positions and rounds count within one feed'),
  position: ordinal,
  round: ordinal.describe('Rises as each interval ends'),
  tentative: z.boolean().describe('It may not yet know all that runs'),
  zones: z.array(zoneSettingsSchema).min(1).max(MOST_ZONES),
  others: z.array(followerStatusSchema).max(MOST_NAME_SERVERS + 1),
  table: tableSchema.optional().describe('The whole of it, where patches would not do'),
  patches: z.array(patchSchema).max(MOST_PATCHES),
});
export type SyncAnswer = z.output<typeof syncAnswerSchema>;

export const lookupsReportSchema = followerSchema.pick({ name: true, kind: true }).extend({
  format,
  run,
  recent: countsSchema.describe('Since its last report, to spot bursts by'),
  wanted: z.array(shortText).max(MOST_COUNTED).describe('Names to wake or keep awake'),
});
export type LookupsReport = z.output<typeof lookupsReportSchema>;

/** Validates a message. `sender` is the subject of an error's sentence: "The orchestrator". */
export function readMessage<Schema extends z.ZodType>(
  schema: Schema,
  input: unknown,
  sender: string,
): z.output<Schema> {
  const remedy = 'Run the same version of Edgetide on both machines.';
  const given = (input as { format?: unknown } | null)?.format;
  if (typeof given === 'number' && given !== FEED_FORMAT) {
    throw new EdgetideError('invalid', `${sender} speaks format ${quote(given)}, not ${FEED_FORMAT}.`, remedy);
  }
  return validate(schema, input, { name: `${sender}’s message`, remedy });
}
