import { type Instance, isActive } from '../../lib/model/instance.ts';
import type { Service } from '../../lib/model/service.ts';
import { siteOfHost } from '../../lib/model/site.ts';
import { whyNotOn } from '../../lib/optimizer/host-room.ts';
import type { Candidate } from '../../lib/optimizer/placement.ts';
import { specOn } from '../instance-spec.ts';
import type { FleetParts } from '../reconciler.ts';
import { isInPool, type Standing } from '../roles.ts';
import { type Allotment, allot, type SiteFacts } from './allot.ts';
import { sum } from './apportion.ts';
import { beyondShare } from './beyond-share.ts';
import { standingAt } from './site-standings.ts';
import { unfitForMix } from './unfit-for-mix.ts';

/** Finds out what each site needs and can hold, and allots the service among them. */
export function allotmentsOf(
  service: Service,
  whole: Standing,
  parts: FleetParts,
  candidatesFor: (standing: Standing) => Candidate[],
  supposed?: { site: string; count: number },
): Allotment[] {
  const { catalogue, targets } = parts;
  const { sites } = catalogue;
  const withHosts = new Set([...catalogue.hosts.values()].map(siteOfHost));
  const bySite = Map.groupBy(whole.instances, ({ site }) => site);
  const unfit = unfitForMix(catalogue, service.name, whole);
  const facts = sites.names.map((site): SiteFacts => {
    const instances = unfit.has(site) ? [] : (bySite.get(site) ?? []);
    const running = instances.filter((instance) => isActive(instance) && hasFuture(instance, whole)).length;
    const wanted = site === supposed?.site ? supposed.count : targets.at(service, site).count;
    const pooled = instances.filter(isInPool).length;
    return {
      site,
      fallbacks: sites.fallbacksOf(site),
      wanted,
      holds: running,
      running,
      pooled,
      hasHosts: withHosts.has(site),
    };
  });
  const isChosen = ({ site, build }: Instance): boolean =>
    (targets.at(service, site).builds ?? whole.target.builds ?? []).some((share) => share.build === build);
  const outdated = whole.instances.filter(
    (each) =>
      isActive(each) &&
      !whole.specs.some(({ release }) => release === each.release) &&
      !isChosen(each) &&
      hasFuture(each, whole),
  );
  const beyond = beyondShare(parts, service.name, whole).filter((each) => hasFuture(each, whole));
  outdated.push(...beyond);
  // One that drains is about to make room, and one that failed means that hosts are waiting rather than full.
  const awaitsRoom = (site: string): boolean =>
    outdated.some((each) => each.site === site) &&
    !bySite.get(site)?.some(({ state }) => state === 'draining' || state === 'failed');
  const withRoomFor = (count: number, at: SiteFacts): SiteFacts => {
    if (!at.hasHosts || unfit.has(at.site)) return at;
    // One more than it runs makes its hosts tell their room.
    const standing = standingAt(whole, at.site, { count: Math.max(count, at.running + at.pooled) + 1 }, 0);
    // A goal takes any build that has room, and not just the first that a host can run.
    const choices = service.goal ? whole.specs.map((spec) => [spec]) : [whole.specs];
    // What drains to make room is no spare, or it would be taken back and sent away for ever.
    const isClearing = beyond.some(({ site }) => site === at.site);
    const freeOn = ({ spare, room }: Candidate): number => room + (isClearing ? 0 : spare);
    const free = Math.max(...choices.map((specs) => sum(candidatesFor({ ...standing, specs }).map(freeOn))));
    // A full site lends one instance to its fallback, which makes room there for the new release.
    return { ...at, holds: at.running + (free === 0 && awaitsRoom(at.site) ? -1 : free) };
  };

  // Asking hosts for their room is the costly part, and usually only those of a site that grows need be asked.
  const { min, warm = 0 } = service.replicas;
  const near = facts.map((at) => (at.wanted > at.running ? withRoomFor(at.wanted, at) : at));
  const hasMinimum = sum(facts.map(({ wanted, running }) => Math.max(wanted, running))) >= min;
  if (hasMinimum && outdated.length === 0 && warm === 0 && near.every(({ wanted, holds }) => holds >= wanted))
    return allot(near, service);
  const most = Math.max(sum(facts.map(({ wanted }) => wanted)), min) + warm;
  return allot(
    facts.map((at) => withRoomFor(most, at)),
    service,
  );
}

/** Whether its host can go on running the service, if not this very instance. */
function hasFuture(instance: Instance, { hostNamed, specs }: Standing): boolean {
  const host = hostNamed(instance.host);
  const spec = specOn(host, specs);
  if (!host || !spec || host.state === 'unreachable' || host.leaving || host.draining) return false;
  return !host.info || whyNotOn(host, host.info, spec) === undefined;
}
