import { countedAs } from '../../dns-lb/table.ts';
import { DEFAULT_SITE, topicOf } from '../../lib/model/events.ts';
import type { Service } from '../../lib/model/service.ts';
import type { ConnectionTally } from '../demand.ts';
import { namesOf } from '../dns-table.ts';
import type { Harvest } from '../sampler.ts';
import { sum } from './apportion.ts';
import { attribute } from './attribute.ts';
import type { SiteMap } from './site-map.ts';

/** What one site's clients did in one interval. */
export interface ClientCounts {
  site: string;
  lookups: number;
  connections: ConnectionTally | undefined;
  /** Their part of a figure that is for the whole service. */
  part: number;
}

/** `before` says how busy a topic's clients have lately been. */
export function clientCounts(
  service: Service,
  sites: SiteMap,
  harvest: Harvest,
  before: (topic: string) => number,
): ClientCounts[] {
  const names = namesOf(service);
  const lookupsAt = (site: string): number =>
    sum(names.map((name) => harvest.lookups?.get(countedAs(name, site)) ?? 0));
  if (!sites.inUse) {
    return [
      {
        site: DEFAULT_SITE,
        lookups: lookupsAt(DEFAULT_SITE),
        connections: harvest.connections.get(service.name),
        part: 1,
      },
    ];
  }
  const sharesOf = harvest.takeShares(service.name);
  const served = new Map<string, ConnectionTally>();
  const clients = sites.names.map((site) => {
    const topic = topicOf({ service: service.name, site });
    const tally = harvest.connections.get(topic);
    if (tally) served.set(site, tally);
    return { site, shares: sharesOf(site), lookups: lookupsAt(site), before: before(topic) };
  });
  const connections = attribute(served, clients);
  const sizes = clients.map(({ site, lookups }) => Math.max(lookups, connections.get(site)?.count ?? 0));
  const whole = sum(sizes);
  return clients.map(({ site, lookups }, at) => {
    const part = whole > 0 ? (sizes[at] ?? 0) / whole : Number(site === DEFAULT_SITE);
    return { site, lookups, connections: connections.get(site), part };
  });
}
