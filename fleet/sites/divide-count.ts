import { type Decision, sharesFor, type Target } from '../../lib/model/decision.ts';
import { DEFAULT_SITE, topicOf } from '../../lib/model/events.ts';
import { type Service, withinLimits } from '../../lib/model/service.ts';
import { siteOfHost } from '../../lib/model/site.ts';
import { decisionFor } from '../../lib/optimizer/override.ts';
import type { Fleet } from '../index.ts';
import { apportion, keptBy, sum } from '../scheduler/allocate.ts';

/**
 * Divides a target for a whole service among the sites: as their clients' needs stand, or else as its instances do,
 * or else evenly among those with hosts. A core's base goes to the site of its host.
 */
export function divideCount(fleet: Fleet, service: Service, { count, core }: Target): Map<string, Target> {
  const { sites, hosts } = fleet.store.catalogue;
  if (!sites.inUse) return new Map([[DEFAULT_SITE, { count, core }]]);
  const withHosts = new Set([...hosts.values()].map(siteOfHost));
  const total = withinLimits(count, service);
  const allotments = fleet.planner.allotments(service.name) ?? [];
  // A count that stays, as in a pause, leaves what the minimum adds where it is.
  const stays = total === fleet.targets.of(service).count;
  const choices = [
    allotments.map((each) => fleet.targets.at(service, each.site).count + (stays ? keptBy(each, allotments) : 0)),
    allotments.map((each) => each.count),
    sites.names.map((site) => Number(withHosts.has(site))),
  ];
  const weights = choices.find((choice) => sum(choice) > 0) ?? [1];
  const coreAt = core ? sites.names.indexOf(siteOfHost(hosts.get(core.host))) : -1;
  const base = Math.min(core?.count ?? 0, total);
  let counts = apportion(total, weights);
  if (core && (counts[coreAt] ?? 0) < base)
    counts = apportion(
      total - base,
      sites.names.map((_, at) => (at === coreAt ? 0 : (weights[at] ?? 0))),
    );
  const atCore = total - sum(counts.filter((_, at) => at !== coreAt));
  return new Map(
    sites.names.map((site, at) => [site, at === coreAt ? { count: atCore, core } : { count: counts[at] ?? 0 }]),
  );
}

/** The decisions for counts that someone asks for outright, by site. Each keeps the builds that it has. */
export function outrightDecisions(
  fleet: Fleet,
  service: Service,
  bySite: Map<string, Target>,
  reason: string,
): Decision[] {
  const now = Date.now();
  return [...bySite].map(([site, { count, core }]) => {
    const asked = decisionFor(count, reason, fleet.situation(topicOf({ service: service.name, site })), now);
    return { ...asked, core, ...sharesFor(asked.after, fleet.targets.at(service, site)) };
  });
}
