import type { Counting, Counts } from '../../lib/model/demand.ts';
import type { MissingShare } from '../dns/index.ts';
import type { Shares } from '../scheduler/index.ts';
import type { ConnectionTally } from '../state/index.ts';
import type { CpuTally } from './cpu.ts';
import type { OutsideDemand } from './outside.ts';

export interface Evidence {
  lookups: number;
  /** Undefined if the service had no instance to connect to. */
  connections: ConnectionTally | undefined;
  /** The capacity of one instance, per interval. Undefined for a service that learns. */
  capacity: number | undefined;
  /** The target in force. */
  instances: number;
}

/** Whether the demand is known to be more than the target can serve. */
export function exceedsTarget(
  demand: number,
  { capacity, instances }: Pick<Evidence, 'capacity' | 'instances'>,
): boolean {
  return capacity !== undefined && demand > instances * capacity;
}

/** Returns the demand, or null if the counts may have missed enough to matter. */
export function demandOf(counting: Counting, evidence: Evidence): number | null {
  const { lookups, connections, capacity = 0 } = evidence;
  if (counting === 'lookups') return lookups;
  // Anyone can send lookups, so those that no connection follows are worth one instance of a stated capacity at most.
  const credible = connections?.uncounted ? lookups : Math.min(lookups, (connections?.count ?? 0) + capacity);
  const complete = connections && !connections.uncounted;
  const demand =
    counting === 'connections' && complete ? connections.count : Math.max(connections?.count ?? 0, credible);
  // Part of a count can prove that more instances are needed, but never that fewer are.
  return connections?.unheard && !exceedsTarget(demand, evidence) ? null : demand;
}

// Below this share of an instance, the two counts differ only by when they were taken.
const COUNTING_NOISE = 0.25;

/** Lookups in the demand that no connection followed. They are worth their one instance, but no head-room. */
export function unbackedIn({ demand, connections }: Counts, counting: Counting, capacity = 0): number {
  const excess = counting === 'lookups' || connections === null ? 0 : demand - connections;
  return excess > COUNTING_NOISE * capacity ? excess : 0;
}

/** All that was counted in one interval. */
export interface IntervalCounts {
  counting: Counting;
  /** By name and clients' site; undefined if there was a moment when nothing listened. */
  lookups: ReadonlyMap<string, number> | undefined;
  /** What other name servers did not add to `lookups`. */
  missing?: readonly MissingShare[];
  /** By the topic of the site that served them. */
  connections: ReadonlyMap<string, ConnectionTally>;
  /** By service. */
  cpu?: ReadonlyMap<string, CpuTally>;
  outside?: OutsideDemand;
  /** Where each site's clients were sent. */
  takeShares(service: string): (site: string) => Shares;
}

export interface Tick {
  /** The start of the interval that ended. */
  time: number;
  interval: number;
  /** Why its counts do not cover exactly that interval. */
  gapReason?: string;
}
