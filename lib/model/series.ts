import { z } from 'zod';

export const MOST_POINTS = 1000;

const column = (meaning: string): z.ZodArray<z.ZodNullable<z.ZodNumber>> =>
  z.array(z.number().nullable()).describe(`${meaning}. The mean of a step’s intervals, or null if it has none`);

export const seriesSchema = z.object({
  from: z.number(),
  to: z.number(),
  step: z.number().describe('From one point to the next, in milliseconds: a whole number of intervals'),
  time: z.array(z.number()).describe('The start of each step'),
  awaitedFrom: z
    .number()
    .describe('A step that starts later and has no demand is no gap, since its count is not yet due'),
  demand: column('What was counted'),
  forecast: column('What had been foretold for the same interval'),
  capacity: column('What the instances that were ready at the interval’s middle can serve'),
  shortfall: column('Demand beyond capacity'),
  ready: column('Instances, at the interval’s middle'),
  desired: column('The target, at the interval’s middle'),
  summary: z.object({
    unserved: z.number().nullable().describe('Shortfall as a share of demand'),
    forecastError: z.number().nullable().describe('The forecasts’ absolute errors as a share of demand'),
    startup: z.number().nullable().describe('The median time from an order to a ready instance, in milliseconds'),
    starts: z.int().describe('How many that is the median of: the newest, up to 1,000'),
  }),
});
/** A service's history over a range, in a bounded number of points. */
export type ChartSeries = z.output<typeof seriesSchema>;

export const SERIES_COLUMNS = ['demand', 'forecast', 'capacity', 'shortfall', 'ready', 'desired'] as const;
export type SeriesColumn = (typeof SERIES_COLUMNS)[number];
