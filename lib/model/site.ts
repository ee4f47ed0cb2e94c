import { z } from 'zod';
import { decisionSchema } from './decision.ts';
import { countsSchema } from './demand.ts';
import { EdgetideError } from './errors.ts';
import { DEFAULT_SITE } from './events.ts';
import { nameSchema } from './fields.ts';
import { quote } from './validate.ts';

/** The limit on sites besides `default`. Each adds a demand series, a predictor and a view of DNS for every service. */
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

export function unknownSite(name: string): EdgetideError {
  const remedy = 'Add it with `edgetide site set`, or list them with `edgetide site ls`.';
  return new EdgetideError('not-found', `There is no site ${quote(name)}.`, remedy);
}

export function siteOfHost(host: { site?: string } | undefined): string {
  return host?.site ?? DEFAULT_SITE;
}

export const serviceAtSiteSchema = z.object({
  site: z.string(),
  wanted: z.int().describe('The instances that were decided for its clients'),
  away: z.record(z.string(), z.int()).describe('Those of them that other sites are to run'),
  desired: z.int().describe('What its own hosts are to run, for whichever clients'),
  ready: z.int().describe('On its own hosts'),
  servedBy: z.record(z.string(), z.number()).describe('The share of its clients that DNS sends to each site'),
  stale: z.boolean(),
  counts: countsSchema.optional().describe('Of its clients, wherever they were served'),
  decision: decisionSchema.optional(),
});
export type ServiceAtSite = z.output<typeof serviceAtSiteSchema>;

/** Returns "north", or "north 40%, south 60%", or a dash while nothing is ready anywhere. */
export function servedByText({ site, ready, servedBy }: ServiceAtSite): string {
  const shares = Object.entries(servedBy);
  if (shares.length > 1) return shares.map(([server, share]) => `${server} ${Math.round(share * 100)}%`).join(', ');
  const [server = site] = Object.keys(servedBy);
  return server === site && ready === 0 ? '-' : server;
}
