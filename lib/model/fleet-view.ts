import { z } from 'zod';
import { deletedServiceSchema } from './deleted-service.ts';
import { holdSchema } from './hold.ts';
import { problemSchema } from './problem.ts';

const recent = (meaning: string): z.ZodArray<z.ZodNullable<z.ZodNumber>> =>
  z.array(z.number().nullable()).describe(`${meaning} in each recent interval, oldest first, summed over the sites`);

const rowSchema = z.object({
  name: z.string(),
  ready: z.int(),
  desired: z.int(),
  asleep: z.boolean(),
  hold: holdSchema.optional(),
  problems: z.array(problemSchema),
  demand: recent('Demand'),
  capacity: recent('Ready capacity'),
});
export type FleetRow = z.output<typeof rowSchema>;

export const fleetViewSchema = z.object({
  totals: z
    .object({
      services: z.int(),
      troubled: z.int(),
      ready: z.int(),
      desired: z.int(),
      hosts: z.int(),
      hostsUp: z.int(),
    })
    .describe('Of the whole fleet, whatever is searched for. `ready` and `desired` count instances'),
  found: z
    .array(z.object({ name: z.string(), severity: problemSchema.shape.severity.optional() }))
    .describe('Every service that matches, with its worst problem’s severity: the worst first, and then by name'),
  rows: z.array(rowSchema).describe('The first `limit` of those'),
  problems: z.array(problemSchema).describe('Those that are not of one service'),
  deleted: z.array(deletedServiceSchema).describe('The deleted services that match'),
});
/** Every service at a glance. */
export type FleetView = z.output<typeof fleetViewSchema>;
