import { z } from 'zod';
import { EdgetideError } from './errors.ts';
import { nameSchema, numberBetween, wholeNumber } from './fields.ts';
import { parseTimeZone } from './time-zone.ts';
import { validate } from './validate.ts';

/** Even at 24 characters each, these fit in the 5 MB that Node-RED takes in one request. */
export const MOST_SEED_ROWS = 200_000;
/** Five weeks at 6 s, and a few seconds of writing. */
export const MOST_SEEDED_SAMPLES = 504_000;

export const seedSchema = z.strictObject({
  start: wholeNumber(0, 5e12).optional().describe('The first row’s time in Unix milliseconds, if it is known'),
  interval: numberBetween(0.001, 31 * 86_400).describe('The length of a row in seconds'),
  demand: z
    .array(numberBetween(0, Number.MAX_SAFE_INTEGER).nullable(), 'must be a list of numbers')
    .min(1, 'must hold a row')
    .max(MOST_SEED_ROWS)
    .describe('Requests in consecutive rows; null is a gap'),
  site: nameSchema.optional().describe('Whose clients the trace is of; default if left out'),
  timeZone: z.string('must be text').optional().describe('Whose time of day a shift keeps; UTC by default'),
});
export type Seed = z.output<typeof seedSchema>;

export const seededSchema = z.object({
  service: z.string(),
  added: z.number().describe('Samples written'),
  kept: z.number().describe('Intervals that had an observed sample, which stays'),
  replaced: z.number().describe('Samples of the last seed, which were removed'),
  from: z.number().describe('The start of the span that was filled, in Unix milliseconds'),
  to: z.number().describe('Its end'),
  interval: z.number().describe('The fleet’s, in seconds'),
  shiftedWeeks: z.number().describe('How far the trace was moved forward'),
  cut: z.boolean().describe('Whether its oldest part was past the retention or the limit'),
});
export type Seeded = z.output<typeof seededSchema>;

export function parseSeed(body: Record<string, unknown>): Seed {
  if (Array.isArray(body.demand) && body.demand.length > MOST_SEED_ROWS) {
    const problem = `The seed has ${body.demand.length} rows, and the limit is ${MOST_SEED_ROWS}.`;
    throw new EdgetideError('invalid', problem, 'Send the newest, or sum them into longer intervals.');
  }
  const seed = validate(seedSchema, body, { name: 'The seed', remedy: 'Send {start, interval, demand}.' });
  return { ...seed, timeZone: parseTimeZone(seed.timeZone ?? 'UTC') };
}
