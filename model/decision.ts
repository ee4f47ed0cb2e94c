import { z } from 'zod';
import { nameSchema, toNumber, wholeNumber } from './fields.ts';
import { MOST_REPLICAS } from './service.ts';
import { validate } from './validate.ts';

export const LONGEST_REASON = 4096;

/** A base count that stays on one host, while the rest of the load goes to the others. */
export const corePinSchema = z.object({ host: nameSchema, count: z.int().nonnegative() });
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
  reason: z.string().max(LONGEST_REASON),
  core: corePinSchema.optional(),
});
export type Decision = z.output<typeof decisionSchema>;

/** What the fleet keeps running until the next decision. */
export interface Target {
  count: number;
  core?: CorePin;
}

export interface StoredTarget extends Target {
  /** The count is then the owner's, and no decision changes it. */
  hold?: { kind: 'pinned' | 'paused'; since: number };
}

export const countSchema = wholeNumber(0, MOST_REPLICAS);

export function parseCount(count: unknown): number {
  const number = toNumber(count);
  return validate(countSchema, Number.isNaN(number) ? count : number, {
    name: 'The count',
    remedy: 'Give one such as 3.',
  });
}
