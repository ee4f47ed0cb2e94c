import { apportion, buildsToChoose, isMix, mixOf } from '../../lib/model/capacity.ts';
import type { InstanceSpec } from '../../lib/model/instance.ts';
import { type Instance, isActive } from '../../lib/model/instance.ts';
import type { Service } from '../../lib/model/service.ts';
import { siteOfHost } from '../../lib/model/site.ts';
import { whyNotOn } from '../../lib/optimizer/host-room.ts';
import type { Candidate } from '../../lib/optimizer/placement.ts';
import type { FleetParts } from '../control/reconciler.ts';
import type { Catalogue } from '../state/catalogue.ts';
import { inForce } from '../state/revisions.ts';
import { specOn } from '../state/specs.ts';
import { type Allotment, allot, type SiteFacts, sum } from './allocate.ts';
import type { Standing } from './service-state.ts';
import { isInPool, standingAt } from './service-state.ts';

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

/** Instances of a build in use that their site has too many of: more than its part of a mix, or than a goal's base. */
export function beyondShare({ catalogue, interval }: FleetParts, name: string, whole: Standing): Instance[] {
  const entry = catalogue.services.get(name);
  if (!entry) return [];
  const { service } = inForce(entry);
  const mix = mixOf(service, interval());
  const base = service.base && !buildsToChoose(service).includes(service.base.build) ? service.base : undefined;
  if (mix.length === 0 && !base) return [];
  const present = whole.instances.filter((each) => isActive(each) || each.state === 'draining');
  return [...Map.groupBy(present, ({ site }) => site)].flatMap(([site, there]) => {
    const of = (build: string): Instance[] => there.filter((each) => each.build === build);
    if (base) {
      const { core } = whole.target;
      const host = base.host ?? core?.host;
      const isHere = host === undefined || siteOfHost(whole.hostNamed(host)) === site;
      return of(base.build).slice(isHere ? (base.count ?? core?.count ?? service.replicas.min) : 0);
    }
    const shares = apportion(mix, there.length);
    return mix.flatMap(({ build }, at) => of(build).slice(shares[at]));
  });
}

/** The sites that have no host for some build of the service's mix. None while no site could take their place. */
export function unfitForMix(catalogue: Catalogue, service: string, { specs, hostNamed }: Standing): Set<string> {
  const entry = catalogue.services.get(service);
  if (!entry || !isMix(inForce(entry).service.use)) return new Set();
  const canRun = (name: string, spec: InstanceSpec): boolean => {
    const host = hostNamed(name);
    return host !== undefined && (!host.info || whyNotOn(host, host.info, spec) === undefined);
  };
  const bySite = [...Map.groupBy(catalogue.hosts.values(), siteOfHost)];
  const unfit = bySite.filter(([, hosts]) => !specs.every((spec) => hosts.some(({ name }) => canRun(name, spec))));
  return new Set(unfit.length < bySite.length ? unfit.map(([site]) => site) : []);
}
