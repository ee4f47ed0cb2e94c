import { z } from 'zod';
import { nameSchema } from './fields.ts';

/** A base count that stays on one host, while the rest of the load goes to the others. */
const corePinSchema = z.object({ host: nameSchema, count: z.int().nonnegative() });
export type CorePin = z.output<typeof corePinSchema>;

export const decisionSchema = z.object({
  service: z.string(),
  site: z.string(),
  /** When it was made, in Unix milliseconds. */
  time: z.number(),
  /** The last observed demand, or null if there is none. */
  demand: z.number().nullable(),
  /** Null if there was no usable forecast. */
  forecast: z.number().nullable(),
  before: z.int(),
  after: z.int(),
  reason: z.string().max(4096),
  core: corePinSchema.optional(),
});
export type Decision = z.output<typeof decisionSchema>;

/** What the fleet keeps running until the next decision. */
export interface Target {
  count: number;
  core?: CorePin;
}
