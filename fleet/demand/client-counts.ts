import { countedAs } from '../../dns-lb/table.ts';
import { DEFAULT_SITE, topicOf } from '../../lib/model/events.ts';
import type { Service } from '../../lib/model/service.ts';
import { sum } from '../../lib/support/counts.ts';
import { namesOf } from '../dns/index.ts';
import { type Shares, shareAt } from '../scheduler/index.ts';
import type { ConnectionTally, SiteMap } from '../state/index.ts';
import type { IntervalCounts } from './counts.ts';

/** What is known of one site's clients. */
export interface Clients {
  site: string;
  shares: Shares;
  lookups: number;
  /** Their lookups or connections an interval, lately. */
  before: number;
}

/**
 * Divides the `count` connections at `server` among `clients`. Agents do not say whose they were, but DNS does: each
 * lookup that was sent there accounts for one. The rest, from caches and lasting connections, go by each site's `size`.
 */
export function divide(
  count: number,
  server: string,
  clients: readonly Clients[],
  size: (each: Clients) => number = ({ before }) => before,
): number[] {
  const sent = clients.map(({ shares, lookups }) => lookups * shareAt(shares, server));
  const explained = Math.min(count, sum(sent));
  const sizes = clients.map((each) => (each.lookups + size(each)) * shareAt(each.shares, server));
  const [allSent, allSizes] = [sum(sent), sum(sizes)];
  return clients.map(({ site }, at) => {
    if (allSizes === 0) return site === server ? count : 0;
    return (explained * (sent[at] ?? 0)) / (allSent || 1) + ((count - explained) * (sizes[at] ?? 0)) / allSizes;
  });
}

/** Turns connections by the site that served them into connections by the site of their clients. */
export function attribute(
  served: ReadonlyMap<string, ConnectionTally>,
  clients: readonly Clients[],
): Map<string, ConnectionTally> {
  const active = clients.filter(({ lookups, before }) => lookups + before > 0);
  // A site that alone serves a known share of its clients has measured them: 40 at home at a share of 0.4 are 100.
  const size = ({ site, shares, before }: Clients): number => {
    const home = served.get(site);
    const isAlone = active.every((other) => other.site === site || shareAt(other.shares, site) === 0);
    return home && isAlone && shareAt(shares, site) > 0 ? home.count / shareAt(shares, site) : before;
  };
  const tallies = new Map<string, ConnectionTally>();
  for (const [server, { count, requests, uncounted, unheard }] of served) {
    const parts = divide(count, server, clients, size);
    for (const [at, { site, shares }] of clients.entries()) {
      const part = parts[at] ?? 0;
      if (part === 0 && shareAt(shares, server) === 0) continue;
      const tally = tallies.get(site) ?? { count: 0, uncounted: false, unheard: false };
      tallies.set(site, {
        ...tally,
        ...(requests !== undefined && { requests: (tally.requests ?? 0) + (part * requests) / (count || 1) }),
        count: tally.count + part,
        uncounted: tally.uncounted || uncounted,
        unheard: tally.unheard || unheard,
      });
    }
  }
  for (const tally of tallies.values()) {
    tally.count = Math.round(tally.count);
    if (tally.requests) tally.requests = Math.round(tally.requests);
  }
  return tallies;
}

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
  counted: IntervalCounts,
  before: (topic: string) => number,
): ClientCounts[] {
  const names = namesOf(service);
  const lookupsAt = (site: string): number =>
    sum(names.map((name) => counted.lookups?.get(countedAs(name, site)) ?? 0));

  const sharesOf = counted.takeShares(service.name);
  const served = new Map<string, ConnectionTally>();
  const clients = sites.names.map((site) => {
    const topic = topicOf({ service: service.name, site });
    const tally = counted.connections.get(topic);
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
