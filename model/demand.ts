import { z } from 'zod';

/** What the balancer takes for demand. `larger` is the larger of the other two. */
export const COUNTINGS = ['larger', 'lookups', 'connections'] as const;
export const countingSchema = z.enum(COUNTINGS, `must be one of ${COUNTINGS.join(', ')}`);
export type Counting = z.output<typeof countingSchema>;

/** What one service's last whole interval held. */
export const countsSchema = z.object({
  demand: z.number(),
  lookups: z.number(),
  /** Null if no agent could count them all. */
  connections: z.number().nullable(),
});
export type Counts = z.output<typeof countsSchema>;
