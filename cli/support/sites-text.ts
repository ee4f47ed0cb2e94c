import { DEFAULT_SITE } from '../../lib/model/events.ts';
import { type ServiceAtSite, type SiteStatus, servedByText } from '../../lib/model/site.ts';
import { formatNumber } from '../../lib/model/units.ts';
import { table } from './output.ts';

const MOST_LISTED = 6;

function listed(items: readonly string[]): string {
  const more = items.length - MOST_LISTED;
  return items.slice(0, MOST_LISTED).join(', ') + (more > 0 ? ` and ${more} more` : '') || '-';
}

export function sitesText(sites: readonly SiteStatus[]): string {
  if (sites.length <= 1) return 'No sites but default. Add one with `edgetide site set NAME --network CIDR`.';
  const rows = sites.map(({ name, networks, fallback, hosts }) => [
    name,
    name === DEFAULT_SITE ? 'all others' : listed(networks),
    listed(fallback),
    listed(hosts),
  ]);
  return table([['SITE', 'CLIENT NETWORKS', 'FALLBACK', 'HOSTS'], ...rows]);
}

/** A table of one service's sites, and the last decision of each that has anything to do. */
export function serviceSitesLines(sites: readonly ServiceAtSite[]): string[] {
  const rows = sites.map((at) => [
    at.site,
    at.counts ? formatNumber(at.counts.demand) : '-',
    String(at.wanted),
    `${at.ready} of ${at.desired}`,
    servedByText(at),
  ]);
  const decisions = sites.flatMap(({ site, decision, wanted, desired }) =>
    decision && wanted + desired > 0
      ? `  Decided for ${site} at ${new Date(decision.time).toLocaleTimeString('en-GB')}: ${decision.reason}`
      : [],
  );
  return [table([['SITE', 'DEMAND', 'NEEDS', 'READY THERE', 'SERVED BY'], ...rows], '  '), ...decisions];
}
