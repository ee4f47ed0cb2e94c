import { z } from 'zod';
import { DEFAULT_SITE } from './events.ts';
import { nameSchema } from './fields.ts';

/** Beside `default`. Each is a series, a predictor and a view of DNS for every service. */
export const MOST_SITES = 32;
export const MOST_NETWORKS = 1024;

export const siteRequestSchema = z.strictObject(
  {
    networks: z
      .array(z.string('must be text').max(64, 'must be a network such as 10.1.0.0/16'), 'must be a list of networks')
      .max(MOST_NETWORKS, `must hold at most ${MOST_NETWORKS} networks`)
      .default([])
      .describe('Its clients’ networks, such as 10.1.0.0/16 or 2001:db8::/32'),
    fallback: z
      .array(nameSchema, 'must be a list of sites')
      .max(MOST_SITES, `must hold at most ${MOST_SITES} sites`)
      .default([])
      .describe('The sites that are tried first when it is empty or full'),
  },
  'must be a map with networks and fallback',
);

export const siteSchema = z.object({ name: z.string(), networks: z.array(z.string()), fallback: z.array(z.string()) });
/** A point of presence: the clients in its networks are served by its hosts. */
export type Site = z.output<typeof siteSchema>;

export const siteStatusSchema = siteSchema.extend({ hosts: z.array(z.string()) });
export type SiteStatus = z.output<typeof siteStatusSchema>;

export function siteOfHost(host: { site?: string } | undefined): string {
  return host?.site ?? DEFAULT_SITE;
}
