import { apportionMix, buildsToChoose, isMix, mixOf } from '../../lib/model/capacity.ts';
import type { Target } from '../../lib/model/decision.ts';
import type { Host } from '../../lib/model/host.ts';
import { type Instance, type InstanceSpec, isActive } from '../../lib/model/instance.ts';
import type { Service } from '../../lib/model/service.ts';
import { siteOfHost } from '../../lib/model/site.ts';
import { whyNotOn } from '../../lib/optimizer/host-room.ts';
import type { Candidate } from '../../lib/optimizer/placement.ts';
import { sum } from '../../lib/support/counts.ts';
import { inForce, type ServiceEntry, specOn } from '../state/index.ts';
import { allocate, apportion, keptBy, type SiteAllocation, type SiteFacts } from './allocate.ts';
import { contextOf, type ServiceContext } from './context.ts';
import { isStepReady, rolloutPartsOf } from './rollout-parts.ts';
import { isInPool, isOpen, isSpare, type ServiceState, scopeAt, siteOf } from './service-state.ts';
import type { ClusterSnapshot } from './snapshot.ts';
import { scopesWithData } from './stateful.ts';

/** The whole service, with only the hosts that it may be placed on. */
function placeable({ whole, data }: ServiceContext): ServiceState {
  const homes = data ? scopesWithData(whole, data).slice(0, -1) : [];
  if (!homes[0]) return whole;
  const hostNamed: ServiceState['hostNamed'] = (host) => homes.map((home) => home.hostNamed(host)).find(Boolean);
  return { ...whole, specs: homes[0].specs, hostNamed };
}

/** Finds out what each site needs and can hold, and allocates the service among them. A deleted service gets none. */
export function allocationsOf(context: ServiceContext): SiteAllocation[] {
  if (!context.entry) return [];
  const { snapshot, candidatesFor } = context;
  const { catalogue, targets } = snapshot;
  const { sites } = catalogue;
  const service = targets.limited(context.entry.service);
  const whole = placeable(context);
  const bySite = Map.groupBy(whole.instances, ({ site }) => site);
  const unfit = unfitForMix(context, whole);
  const facts = sites.names.map((site): SiteFacts => {
    const instances = unfit.has(site) ? [] : (bySite.get(site) ?? []);
    const running = instances.filter((instance) => isActive(instance) && canStayOnHost(instance, whole)).length;
    const wanted = targets.at(service, site).count;
    const pooled = instances.filter(isInPool).length;
    const fallbacks = sites.fallbacksOf(site);
    // A site with no fallback is given all that it wants, and its own plan says what does not fit.
    const holds = fallbacks.length > 0 ? running : Infinity;
    return { site, fallbacks, wanted, holds, running, pooled, hasHosts: context.occupancy.hasHosts(site) };
  });
  if (facts.every(({ holds }) => holds === Infinity)) return allocate(facts, service);

  const isChosen = ({ site, build }: Instance): boolean =>
    (targets.at(service, site).builds ?? whole.target.builds ?? []).some((share) => share.build === build);
  const isCurrent = (each: Instance): boolean =>
    whole.specs.some(({ release }) => release === each.release) || isChosen(each);
  const outdated = whole.instances.filter((each) => isActive(each) && !isCurrent(each) && canStayOnHost(each, whole));
  const beyond = beyondShare(context.entry, whole, snapshot.interval).filter((each) => canStayOnHost(each, whole));
  outdated.push(...beyond);
  // What drains to make room is no spare, or it would be taken back and sent away for ever.
  const isClearing = (site: string): boolean => beyond.some((each) => each.site === site);
  const makesRoom = (each: Instance): boolean =>
    each.state === 'draining' &&
    (isClearing(each.site) || !isCurrent(each) || !isSpare(each, whole.hostNamed(each.host)));
  // A host that waits after a failure is not full, and a starting instance would be the first to go.
  const failures = snapshot.failures.of(service.name);
  const isUnsettled = ({ state, standby, host, release }: Instance): boolean =>
    state === 'failed' ? failures.backOff(host, release).until > context.now : state === 'starting' && !standby;
  const awaitsRoom = (site: string): boolean =>
    outdated.some((each) => each.site === site) &&
    !bySite.get(site)?.some((each) => makesRoom(each) || isUnsettled(each));
  const crowded = new Set<string>();
  const withRoomFor = (count: number, at: SiteFacts): SiteFacts => {
    if (!at.hasHosts || unfit.has(at.site)) return at;
    // Hosts are asked for their room only while instances are missing, so this asks for one more.
    const scope = scopeAt(whole, at.site, { count: Math.max(count, bySite.get(at.site)?.length ?? 0) + 1 }, 0);
    // A goal takes any build that has room, and not just the first that a host can run.
    const choices = service.goal ? whole.specs.map((spec) => [spec]) : [whole.specs];
    const freeOn = ({ spare, room }: Candidate): number => room + (isClearing(at.site) ? 0 : spare);
    const hosts = choices.map((specs) => candidatesFor({ ...scope, specs }));
    const free = Math.max(...hosts.map((some) => sum(some.map(freeOn))));
    // Spares are no room here, or taking one back would change the answer, and the next round would undo this one.
    if (hosts.flat().every(({ room }) => room === 0) && awaitsRoom(at.site)) crowded.add(at.site);
    return { ...at, holds: at.running + free };
  };

  // Asking hosts for their room is the costly part, and usually only those of a site that grows need be asked.
  const { min, warm = 0 } = service.replicas;
  const near = facts.map((at) => (at.wanted > at.running ? withRoomFor(at.wanted, at) : at));
  const hasMinimum = sum(facts.map(({ wanted, running }) => Math.max(wanted, running))) >= min;
  if (hasMinimum && outdated.length === 0 && warm === 0 && near.every(({ wanted, holds }) => holds >= wanted))
    return allocate(near, service);
  const most = Math.max(sum(facts.map(({ wanted }) => wanted)), min) + warm;
  const everywhere = facts.map((at) => withRoomFor(most, at));
  if (crowded.size === 0) return allocate(everywhere, service);

  // A full site lends one instance to its fallback, which makes room there for the new release. It does not if it has
  // what this step will ask of it once others have made their room, since it may hold the only place to borrow.
  const cleared = everywhere.map((at) => ({
    ...at,
    holds: at.holds + (bySite.get(at.site)?.filter(makesRoom).length ?? 0),
  }));
  for (const scope of service.goal ? [] : scopesBySite(context, allocate(cleared, service))) {
    const rollout = rolloutPartsOf(context.entry, scope, snapshot.interval);
    if (rollout && isStepReady(rollout, scope)) crowded.delete(siteOf(scope));
  }
  const lent = everywhere.map((at) => ({ ...at, holds: at.holds - Number(crowded.has(at.site)) }));
  return allocate(lent, service);
}

/** Whether the instance's host can go on running the service, if only in another release. */
function canStayOnHost(instance: Instance, { hostNamed, specs }: ServiceState): boolean {
  const host = hostNamed(instance.host);
  const spec = specOn(host, specs);
  return !!spec && isOpen(host) && isAble(host, spec);
}

/** A host that has yet to say what it has is taken to be able. */
function isAble(host: Host | undefined, spec: InstanceSpec): boolean {
  return host !== undefined && (!host.info || whyNotOn(host, host.info, spec) === undefined);
}

/** Instances of a build in use that their site has too many of: more than its part of a mix, or than a goal's base. */
function beyondShare(entry: ServiceEntry, whole: ServiceState, interval: number): Instance[] {
  const { service } = inForce(entry);
  const mix = mixOf(service, interval);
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
    const shares = apportionMix(mix, there.length);
    return mix.flatMap(({ build }, at) => of(build).slice(shares[at]));
  });
}

/** The sites that have no host for some build of the service's mix. None while no site could take their place. */
function unfitForMix(
  { snapshot: { catalogue }, entry }: ServiceContext,
  { specs, hostNamed }: ServiceState,
): Set<string> {
  if (!entry || !isMix(inForce(entry).service.use)) return new Set();

  const bySite = [...Map.groupBy(catalogue.hosts.values(), siteOfHost)];
  const unfit = bySite.filter(
    ([, hosts]) => !specs.every((spec) => hosts.some(({ name }) => isAble(hostNamed(name), spec))),
  );
  return new Set(unfit.length < bySite.length ? unfit.map(([site]) => site) : []);
}

/** The service's scope at each site. */
export function scopesBySite(
  { snapshot, entry, whole }: ServiceContext,
  allocations: readonly SiteAllocation[],
): ServiceState[] {
  if (!entry) return [whole];
  const { core } = whole.target;
  return allocations.map(({ site, count, warm }) => {
    const { builds = whole.target.builds } = snapshot.targets.at(entry.service, site);
    // A core that has left the fleet stays with `default`, whose plan says so.
    const hasCore = core && siteOfHost(whole.hostNamed(core.host)) === site;
    return scopeAt(whole, site, { count, core: hasCore ? core : undefined, builds }, warm);
  });
}

/**
 * Divides a target for a whole service among the sites: as their clients' needs stand, or else as its instances do,
 * or else evenly among those with hosts. A core's base goes to the site of its host.
 */
export function divideTarget(
  snapshot: ClusterSnapshot,
  service: Service,
  { count: total, core }: Target,
  now: number,
): Map<string, Target> {
  const { catalogue, targets } = snapshot;
  const { sites, hosts } = catalogue;
  const context = contextOf(snapshot, service.name, now);
  const allocations = allocationsOf(context);
  // A count that stays, as in a pause, leaves what the minimum adds where it is.
  const stays = total === targets.of(service).count;
  const choices = [
    allocations.map((each) => targets.at(service, each.site).count + (stays ? keptBy(each, allocations) : 0)),
    allocations.map((each) => each.count),
    sites.names.map((site) => Number(context.occupancy.hasHosts(site))),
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
