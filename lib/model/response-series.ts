import { z } from 'zod';
import { seriesSchema } from './series.ts';

const column = (meaning: string): z.ZodArray<z.ZodNullable<z.ZodNumber>> =>
  z.array(z.number().nullable()).describe(`${meaning}. Null if no request ended in the step`);

const figuresSchema = z.object({
  requests: z.number(),
  median: z.number().nullable(),
  p99: z.number().nullable(),
  errors: z.number().nullable(),
});
export type ResponseFigures = z.output<typeof figuresSchema>;

export const responseSeriesSchema = seriesSchema.pick({ from: true, to: true, time: true }).extend({
  step: z.number().describe('From one point to the next, in milliseconds'),
  requests: column('How many ended'),
  median: column('The median response time, in milliseconds'),
  p99: column('The 99th percentile, in milliseconds'),
  errors: column('The share with a status of 500 or more'),
  summary: figuresSchema.describe('The same figures for all of the steps together'),
  seen: z
    .enum(['all', 'some', 'none'])
    .optional()
    .describe('At how many of its hosts the service’s requests are now seen. Absent once it is deleted'),
  stated: z.number().optional().describe('The service’s `responseTime`, in milliseconds'),
});
/** A service's response times and errors over a range, in a bounded number of points. */
export type ResponseSeries = z.output<typeof responseSeriesSchema>;
