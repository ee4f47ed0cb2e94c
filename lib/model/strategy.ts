import { z } from 'zod';
import { nameSchema, oneOf, wholeNumber } from './fields.ts';

const PLACEMENTS = ['spread', 'fewest', 'most-free', 'pack', 'image-present'] as const;

const GOALS = ['fastest-start', 'least-cpu', 'least-memory', 'lowest-latency'] as const;
export type BuildGoal = (typeof GOALS)[number];

export const MOST_BUILDS_TO_CHOOSE = 16;

export const placementSchema = oneOf(PLACEMENTS);
export const goalSchema = oneOf(GOALS);

/** The build for the base load, which the goal does not choose. */
export const baseSchema = z.strictObject(
  {
    /** The build that runs the base, whatever the goal says. */
    build: nameSchema,
    /**
     * The host that gets the base. It gets other instances only when no other host can take them.
     * @default the core host of the optimizer or the pin, or else any host
     */
    host: nameSchema.optional(),
    /**
     * The most instances that belong to the base. It does not raise the service's count.
     * @default that core's count, or else `replicas.min`
     */
    count: wholeNumber(0, 10_000).optional(),
  },
  'must be a map such as {build: nginx, host: core-1, count: 2}',
);
