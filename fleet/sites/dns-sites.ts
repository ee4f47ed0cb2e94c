import type { DnsSite, Spill } from '../../dns-lb/table.ts';
import type { Service } from '../../lib/model/service.ts';
import { namesOf } from '../dns-table.ts';
import { shareAt } from './flows.ts';
import type { Routing } from './routing.ts';
import type { SiteMap } from './site-map.ts';

export function dnsSitesOf(sites: SiteMap): DnsSite[] {
  return sites.inUse ? sites.all.map((site) => ({ ...site, fallback: [...sites.fallbacksOf(site.name)] })) : [];
}

/** For each site whose clients do not all stay at home. */
export function spillsOf(service: Service, routing: Routing): Spill[] {
  const spilling = [...routing.flows(service.name)].filter(([site, { shares }]) => shareAt(shares, site) < 1);
  return spilling.flatMap(([site, { shares }]) => namesOf(service).map((name) => ({ name, site, shares })));
}
