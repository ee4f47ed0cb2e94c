import { countedAs } from '../../dns-lb/table.ts';
import type { Counting } from '../../lib/model/demand.ts';
import { addTo } from '../../lib/support/counts.ts';
import type { FollowerCounts, MissingShare } from '../dns/index.ts';
import { demandOf, type Evidence, exceedsTarget, type IntervalCounts } from './counts.ts';

export interface MissingLookups {
  servers: string[];
  /** Infinite if the number is unknown. */
  lookups: number;
}

export function withFollowers(counted: IntervalCounts, theirs: FollowerCounts): IntervalCounts {
  const lookups = counted.lookups && new Map(counted.lookups);
  if (lookups) addTo(lookups, theirs.lookups);
  return { ...counted, lookups, missing: theirs.missing };
}

export function missingLookupsOf(
  missing: readonly MissingShare[],
  names: readonly string[],
  site: string,
): MissingLookups {
  const unreported: MissingLookups = { servers: [], lookups: 0 };
  for (const { server, lookups } of missing) {
    const share = lookups ? names.reduce((sum, name) => sum + (lookups.get(countedAs(name, site)) ?? 0), 0) : Infinity;
    if (share > 0) unreported.servers.push(server);
    unreported.lookups += share;
  }
  return unreported;
}

/** The last demand before the shares of `servers` went missing. */
export interface Baseline {
  servers: string[];
  demand: number | undefined;
}

/** Takes a new baseline whenever another server goes missing, since demand that has grown would hide that loss. */
export function baselineFor(
  { servers }: MissingLookups,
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
  const { lookups, connections } = evidence;
  const demand = demandOf(counting, evidence) ?? 0;
  // Part of a count can prove that more instances are needed.
  if (exceedsTarget(demand, evidence)) return false;
  if (before !== undefined && demand >= AS_BEFORE * before) return false;
  if (Number.isFinite(missing)) return demandOf(counting, { ...evidence, lookups: lookups + missing }) !== demand;
  // Hosts count connections whoever answered the lookup.
  return counting === 'lookups' || !connections || connections.uncounted;
}
