import { z } from 'zod';

/** The upper bounds of the buckets that response times are counted in. One more bucket takes the slower ones. */
export const RESPONSE_BOUNDS_MS = [
  1, 2, 5, 10, 20, 50, 100, 200, 500, 1000, 2000, 5000, 10_000, 30_000, 60_000,
] as const;

/** Requests that have ended. A response time runs from a request's arrival at a host until its answer has been sent. */
export const responsesSchema = z.object({
  counts: z.array(z.int().nonnegative()).length(RESPONSE_BOUNDS_MS.length + 1),
  totalMs: z.number().nonnegative(),
  /** Those with a status of 500 or more, whether from an instance or from the proxy. */
  errors: z.int().nonnegative(),
});
export type Responses = z.output<typeof responsesSchema>;
