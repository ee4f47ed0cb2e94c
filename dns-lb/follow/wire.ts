// The messages between a follower and its orchestrator. docs/reference/api.md prints the comment on FEED_FORMAT.

import { z } from 'zod';
import { EdgetideError } from '../../lib/model/errors.ts';
import { domainSchema, followerSchema, followerStatusSchema, MOST_NAME_SERVERS } from '../../lib/model/name-servers.ts';
import { MOST_ZONES } from '../../lib/model/resolver.ts';
import { quote, validate } from '../../lib/model/validate.ts';
import { patchSchema, shortText, tableSchema } from '../table.ts';

/**
 * An extra name server (`edgetide dns`) and a standby's listeners follow the leader through three routes: `GET
 * /api/v1/name-servers`, and `POST` to its `sync` and `lookups`. A token from `token create --name-server` opens only
 * those. Each message names its `format`, and a message in another format is refused.
 *
 * - **The table.** The server keeps one `sync` request open, which is answered with each change, or after 1 s. The
 *   next request confirms the change.
 * - **Draining and ACME.** An agent is told to drain, and an authority to check a challenge, once every live server
 *   has confirmed the table. A server that dies delays them by 5 s at most, and a server that keeps an earlier table
 *   by 10 s.
 * - **Counts.** The leader announces the end of each interval, so clocks need not agree. It waits for the counts for a
 *   quarter of the interval, and for 1 s at most. Later counts are dropped.
 * - **Bursts and wake-ups.** The server sends `lookups` every 100 ms, and at once when it holds a query.
 * - **A new leader.** When a request fails or is 0.5 s overdue, the server asks each `--url` four times a second who
 *   leads. It refuses a leader of an earlier epoch than it has followed.
 * - **No leader.** The server follows an orchestrator that has stopped scaling, since that orchestrator still hears
 *   the agents. It does not if the epoch is earlier, or if the table would leave a name without records.
 * - **A blank orchestrator.** Until an orchestrator has services and has heard its hosts, the server takes no table
 *   from it that would leave a name without records. A lost data directory therefore takes no name down. The status
 *   names a server that keeps its table.
 */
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
