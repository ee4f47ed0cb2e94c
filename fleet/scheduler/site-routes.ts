import { type Instance, isInRotation } from '../../lib/model/instance.ts';
import { sum } from '../../lib/support/counts.ts';
import type { SiteMap } from '../state/index.ts';
import { type Shares, type SiteAllocation, shareAt } from './allocate.ts';

export interface SiteRoute {
  shares: Shares;
  /** How many ready instances serve its clients, wherever they are. */
  ready: number;
}

/**
 * Where each site's clients are sent. They stay at home as far as the ready instances there go; the excess takes what
 * other sites have ready beyond their own need, and first what was started there for it.
 */
export function siteRoutesOf(
  allocations: readonly SiteAllocation[],
  ready: ReadonlyMap<string, number>,
  sites: SiteMap,
): Map<string, SiteRoute> {
  const readyAt = (site: string): number => ready.get(site) ?? 0;
  const spare = new Map(allocations.map(({ site, granted }) => [site, Math.max(readyAt(site) - granted, 0)]));
  const claims = allocations.map((allocation) => {
    const { site, granted } = allocation;
    return { ...allocation, taken: new Map([[site, Math.min(readyAt(site), granted)]]) };
  });
  for (const isPromised of [true, false]) {
    for (const { site, granted, away, taken } of claims) {
      let lacking = granted - sum(taken.values());
      for (const other of lacking > 0 ? sites.fallbacksOf(site) : []) {
        const promised = shareAt(away, other);
        const count = Math.min(lacking, spare.get(other) ?? 0, isPromised ? promised : lacking);
        if (count <= 0) continue;
        lacking -= count;
        spare.set(other, (spare.get(other) ?? 0) - count);
        taken.set(other, (taken.get(other) ?? 0) + count);
      }
    }
  }
  return new Map(
    claims.map(({ site, granted, taken }) => {
      const placed = sum(taken.values());
      // A site that has instances keeps what none is ready for, and one that has none sends it to the nearest.
      const nearest = [site, ...sites.fallbacksOf(site)].find((each) => readyAt(each) > 0) ?? site;
      const unmet = nearest === site && placed > 0 ? 0 : Math.max(granted, 1) - placed;
      taken.set(nearest, (taken.get(nearest) ?? 0) + unmet);
      const shares = [...taken]
        .filter(([, count]) => count > 0)
        .map(([server, count]) => [server, count / (placed + unmet)]);
      const serving = placed + (spare.get(site) ?? 0);
      return [site, { shares: Object.fromEntries(shares), ready: serving }];
    }),
  );
}

export function readyBySite(instances: readonly Instance[]): Map<string, number> {
  const counts = new Map<string, number>();
  for (const { site } of instances.filter(isInRotation)) counts.set(site, (counts.get(site) ?? 0) + 1);
  return counts;
}
