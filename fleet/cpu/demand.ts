import type { Figures } from '../../lib/model/host.ts';

/** What one service's instances used, in millicores. */
export interface CpuUse {
  settled: number;
  /** By those that are warming up, or draining. */
  passing: number;
  /** One that is warming up has had no reading yet. */
  awaited: boolean;
  /** A reading that was due did not come. */
  missed: boolean;
}

const FULL = 0.9;
// More than one instance's worth, so that a service whose instances are all starved grows at each interval.
const STARVED_WANTS = 1.25;

/** The use, in cores, from which an instance of this host is taken to be waiting for a processor. */
export function starvedFrom({ host, instances }: Figures, cpus: number): number {
  const uses = Object.values(instances).map(({ cpu }) => cpu);
  const isFilledByThem = host.cpu >= FULL * cpus && uses.reduce((sum, use) => sum + use, 0) >= cpus / 2;
  // The kernel shares a full host evenly among those that want more, so they are the ones near the top.
  return isFilledByThem ? 0.75 * Math.max(...uses) : Number.POSITIVE_INFINITY;
}

/** In millicores, as is `capacity`. What an instance at its `limit` or on a full host uses is less than it wants. */
export function wantedBy(cores: number, capacity: number, starved: number, limit = Number.POSITIVE_INFINITY): number {
  const isStarved = cores >= Math.min(starved, FULL * limit);
  return Math.max(cores * 1000, isStarved ? STARVED_WANTS * capacity : 0);
}

/**
 * A new instance's CPU may be load that it took over, or only its own start. So it can keep demand at the `last`
 * figure, but not raise it: otherwise each start would call for the next. Half an instance never calls for another.
 * A draining one is treated alike, since the clients that it still serves will come to the others.
 */
export function cpuDemand({ settled, passing, awaited }: CpuUse, last: number, capacity: number): number {
  const credible = Math.min(settled + passing, Math.max(last, capacity / 2));
  return Math.round(Math.max(settled, credible, awaited ? last : 0));
}
