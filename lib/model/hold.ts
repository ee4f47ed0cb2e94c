import { z } from 'zod';
import { corePinSchema, countSchema } from './decision.ts';
import { validate } from './validate.ts';

/** While a service is held, only its owner changes its count. */
export const holdSchema = z.object({
  kind: z.enum(['pinned', 'paused']).describe('Pinned at a count that was asked for, or paused at the one it had'),
  count: z.int(),
  since: z.number().describe('In Unix milliseconds'),
});
export type Hold = z.output<typeof holdSchema>;

const coreSchema = z
  .strictObject({ ...corePinSchema.shape, count: countSchema }, 'must be a map such as {"host": "core-1", "count": 1}')
  .describe('So many of them stay on this host, and the rest go to the others. If left out, the last core stays.');

export const holdRequestSchema = z.discriminatedUnion(
  'kind',
  [
    z.strictObject({ kind: z.literal('pinned'), count: countSchema, core: coreSchema.optional() }),
    z.strictObject({ kind: z.literal('paused') }),
  ],
  'must be pinned or paused',
);
export type HoldRequest = z.output<typeof holdRequestSchema>;

export const heldSchema = z.object({ service: z.string(), desired: z.int(), hold: holdSchema.optional() });
export type Held = z.output<typeof heldSchema>;

export function parseHoldRequest(input: unknown): HoldRequest {
  return validate(holdRequestSchema, input, {
    name: 'The hold',
    remedy: 'Send {"kind": "pinned", "count": 3} or {"kind": "paused"}.',
  });
}

export function holdText({ kind, count }: Pick<Hold, 'kind' | 'count'>): string {
  return `${kind} at ${count}`;
}
