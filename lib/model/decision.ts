import { z } from 'zod';
import { nameSchema, wholeNumber } from './fields.ts';
import { MOST_REPLICAS } from './service.ts';
import { validateNumber } from './validate.ts';

export const LONGEST_REASON = 4096;

/** A base count that stays on one host, while the rest of the load goes to the others. */
export const corePinSchema = z.object({ host: nameSchema, count: z.int().nonnegative() });
export type CorePin = z.output<typeof corePinSchema>;

/** A count of instances of one build. With a `host`, they stay on that host. */
const buildShareSchema = z.object({
  build: nameSchema,
  count: z.int().nonnegative(),
  host: nameSchema.optional(),
});
export type BuildShare = z.output<typeof buildShareSchema>;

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
  /**
   * The count that the site's own hosts were to run, if it differs from `after`. Only a change in a fleet with sites
   * has it.
   */
  runs: z.int().optional(),
  /** How `after` is split, in place of the service's `use`. */
  builds: z.array(buildShareSchema).max(64).optional(),
  /**
   * How many like decisions came before this one and were merged into it. Only older ones that changed nothing have it.
   */
  repeats: z.int().optional(),
  /** When the first of those was made. */
  since: z.number().optional(),
});
export type Decision = z.output<typeof decisionSchema>;

/** What the fleet keeps running until the next decision. */
export interface Target {
  count: number;
  core?: CorePin;
  builds?: BuildShare[];
}

/** Fits shares to another count, as after a pin. The last share is the one that grows, and the first to shrink. */
export function fitShares(shares: readonly BuildShare[], count: number): BuildShare[] {
  let left = count;
  return shares.map((share, at) => {
    const own = at === shares.length - 1 ? left : Math.min(share.count, left);
    left -= own;
    return { ...share, count: own };
  });
}

/** Returns the `builds` field that keeps a decision for another count on the builds of `earlier`. */
export function sharesFor(count: number, earlier: Pick<Target, 'builds'>): Pick<Target, 'builds'> {
  return earlier.builds ? { builds: fitShares(earlier.builds, count) } : {};
}

export interface StoredTarget extends Target {
  /** While this is set, only the owner changes the count. */
  hold?: { kind: 'pinned' | 'paused'; since: number };
}

export const countSchema = wholeNumber(0, MOST_REPLICAS);

export function parseCount(count: unknown): number {
  return validateNumber(countSchema, count, { name: 'The count', remedy: 'Give one such as 3.' });
}
