import type { Counting, Counts } from '../../lib/model/demand.ts';

/** One service's connections in one interval, over all its instances. */
export interface ConnectionTally {
  /** Each request counts as one, where they are counted. */
  count: number;
  /** The part of `count` from instances whose requests are counted. */
  requests?: number;
  /** Some instance's connections cannot be counted. */
  uncounted: boolean;
  /** A host that DNS names for it was out of touch for part of the interval. */
  unheard: boolean;
}

export interface Evidence {
  lookups: number;
  /** Undefined if it had no instance to connect to. */
  connections: ConnectionTally | undefined;
  /** Of one instance, in one interval. */
  capacity: number;
  /** The target in force. */
  instances: number;
}

/** Null when the counts may have missed enough to matter. */
export function demandOf(counting: Counting, { lookups, connections, capacity, instances }: Evidence): number | null {
  if (counting === 'lookups') return lookups;
  // Anyone can send lookups, so those that no connection follows are worth one instance at most.
  const credible = connections?.uncounted ? lookups : Math.min(lookups, (connections?.count ?? 0) + capacity);
  const complete = connections && !connections.uncounted;
  const demand =
    counting === 'connections' && complete ? connections.count : Math.max(connections?.count ?? 0, credible);
  // Part of a count can prove that more instances are needed, but never that fewer are.
  return connections?.unheard && demand <= instances * capacity ? null : demand;
}

// Below this share of an instance, the two counts differ only by when they were taken.
const COUNTING_NOISE = 0.25;

/** Lookups in the demand that no connection followed. They are worth their one instance, but no head-room. */
export function unbackedIn({ demand, connections }: Counts, counting: Counting, capacity: number): number {
  const excess = counting === 'lookups' || connections === null ? 0 : demand - connections;
  return excess > COUNTING_NOISE * capacity ? excess : 0;
}
