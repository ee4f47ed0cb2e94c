import { z } from 'zod';

/** What the balancer takes for demand. `larger` is the larger of the other two. */
export const COUNTINGS = ['larger', 'lookups', 'connections'] as const;
export type Counting = (typeof COUNTINGS)[number];

/** The counts of one service's last whole interval. */
export const countsSchema = z.object({
  demand: z.number(),
  lookups: z.number(),
  connections: z
    .number()
    .nullable()
    .describe('With each request as one, where those are counted. Null if no agent could count them all'),
  requests: z.number().optional().describe('The part of `connections` that was counted as requests'),
});
export type Counts = z.output<typeof countsSchema>;

export const demandUnitSchema = z.enum(['requests', 'connections', 'mixed', 'lookups', 'cpu', 'outside']);
export type DemandUnit = z.output<typeof demandUnitSchema>;

export const adviceSchema = z.object({
  build: z.string(),
  capacity: z.string().optional().describe('As a service file takes it. Absent until there is enough evidence'),
  basis: z.string().describe('What it rests on, or what is still needed'),
});
export type Advice = z.output<typeof adviceSchema>;

/** One service's demand in one interval. No data is a gap, and not zero. */
export const sampleSchema = z.object({
  service: z.string(),
  site: z.string(),
  time: z.number().describe('The interval’s start, in Unix milliseconds'),
  interval: z.number().describe('In seconds'),
  demand: z.number().nullable().describe('Null marks a gap'),
});
