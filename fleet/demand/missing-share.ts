import { countedAs } from '../../dns-lb/table.ts';
import type { Counting } from '../../lib/model/demand.ts';
import { addTo } from '../../lib/support/counts.ts';
import type { FollowerCounts, MissingShare } from '../dns/index.ts';
import type { IntervalCounts } from './counts.ts';
import { demandOf, type Evidence } from './counts.ts';

export interface Shortfall {
  servers: string[];
  /** Infinite if it cannot be told. */
  lookups: number;
}

export function withFollowers(counted: IntervalCounts, theirs: FollowerCounts): IntervalCounts {
  const lookups = counted.lookups && new Map(counted.lookups);
  if (lookups) addTo(lookups, theirs.lookups);
  return { ...counted, lookups, missing: theirs.missing };
}

export function shortfallOf(missing: readonly MissingShare[], names: readonly string[], site: string): Shortfall {
  const shortfall: Shortfall = { servers: [], lookups: 0 };
  for (const { server, lookups } of missing) {
    const share = lookups ? names.reduce((sum, name) => sum + (lookups.get(countedAs(name, site)) ?? 0), 0) : Infinity;
    if (share > 0) shortfall.servers.push(server);
    shortfall.lookups += share;
  }
  return shortfall;
}

/** The last demand before the shares of `servers` went missing. */
export interface Baseline {
  servers: string[];
  demand: number | undefined;
}

/** It is taken anew when one more goes missing, since demand may have grown meanwhile and would cover that loss. */
export function baselineFor(
  { servers }: Shortfall,
  last: Baseline | undefined,
  latestDemand: () => number | undefined,
): Baseline | undefined {
  if (servers.length === 0) return undefined;
  if (last && servers.every((server) => last.servers.includes(server))) return { servers, demand: last.demand };
  const [before, latest] = [last?.demand, latestDemand()];
  return { servers, demand: latest === undefined ? before : Math.max(latest, before ?? 0) };
}

// Demand this near to what it was shows that the other name servers have taken the clients.
const AS_BEFORE = 0.9;

/** Whether a demand that lacks `missing` lookups might pass for a fall. `before` is the last one that lacked none. */
export function hidesDemand(counting: Counting, evidence: Evidence, missing: number, before?: number): boolean {
  if (missing === 0) return false;
  const { lookups, connections, capacity, instances } = evidence;
  const demand = demandOf(counting, evidence) ?? 0;
  // Part of a count can prove that more instances are needed.
  if (demand > instances * capacity) return false;
  if (before !== undefined && demand >= AS_BEFORE * before) return false;
  if (Number.isFinite(missing)) return demandOf(counting, { ...evidence, lookups: lookups + missing }) !== demand;
  // Hosts count connections whoever answered the lookup.
  return counting === 'lookups' || !connections || connections.uncounted;
}
