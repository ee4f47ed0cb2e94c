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
  { build: nameSchema, host: nameSchema.optional(), count: wholeNumber(0, 10_000).optional() },
  'must be a map such as {build: nginx, host: core-1, count: 2}',
);
