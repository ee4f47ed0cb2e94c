import type { ServiceStatus, Status } from '../../lib/model/api-wire.ts';
import { learns, scalesOnCpu } from '../../lib/model/capacity.ts';
import type { Advice, DemandUnit } from '../../lib/model/demand.ts';
import { topicOf } from '../../lib/model/events.ts';
import type { Usage } from '../../lib/model/host.ts';
import { type Instance, isActive } from '../../lib/model/instance.ts';
import type { Service } from '../../lib/model/service.ts';
import type { ServiceAtSite } from '../../lib/model/site.ts';
import { listSites, shownRollout } from '../control/index.ts';
import { adviseOn, type Cost } from '../hosts/index.ts';
import type { ServicePlan } from '../scheduler/index.ts';
import { inForce, kindOfHost, profileKeyOf, type ServiceEntry, type State, specsOf } from '../state/index.ts';
import type { Modules } from './lower-modules.ts';
import { isOutgrown, isStale, obstacleTo, shownHosts } from './problems/facts.ts';
import type { Problems } from './problems/problems.ts';
import { requestsSeen } from './requests-seen.ts';

export type StatusSource = Modules & { problems: Problems };

const COSTS = { request: 'busyRequest', connection: 'busyConnection' } as const;
const COUNTED: Partial<Record<DemandUnit, Cost['per'][]>> = {
  requests: ['request'],
  connections: ['connection'],
  mixed: ['request', 'connection'],
};

function unitOf({ state, dns, demand }: Modules, service: Service): DemandUnit {
  const { name } = service;
  if (demand.outside.has(name)) return 'outside';
  if (scalesOnCpu(service)) return 'cpu';
  if (dns.nameServers.counting === 'lookups' || demand.sampler.total(name)?.connections === null) return 'lookups';
  return ({ all: 'requests', some: 'mixed', none: 'connections' } as const)[requestsSeen(state, service)];
}

function adviceFor(state: State, entry: ServiceEntry, counted: readonly Cost['per'][]): Advice[] {
  const hosts = new Set(state.instances.ofService(entry.service.name).map(({ host }) => host));
  const infos = [...hosts].flatMap((host) => state.hosts.get(host)?.info ?? []);
  return specsOf(entry).map((spec) => {
    // With no instance, no kind matches, and the latest profile is taken.
    const kinds = infos.length > 0 ? new Set(infos.map((info) => kindOfHost(info, spec.runtime))) : [''];
    const costs = [...kinds].flatMap((kind) =>
      counted.flatMap((per) => {
        const figure = state.profiles.figure(profileKeyOf(spec), kind, COSTS[per], true);
        return figure ? { ...figure, per } : [];
      }),
    );
    return adviseOn(spec.build, spec.cpus, costs);
  });
}

function serviceAtSites(
  { state, demand: { sampler } }: Modules,
  service: Service,
  { allocations, siteRoutes }: ServicePlan,
): ServiceAtSite[] {
  const served = state.served(service.name);
  return allocations.map(({ site, count, away }) => {
    const topic = topicOf({ service: service.name, site });
    return {
      site,
      wanted: state.targets.at(service, site).count,
      away,
      desired: count,
      ready: served.filter((instance) => instance.site === site && instance.state === 'ready').length,
      servedBy: siteRoutes.get(site)?.shares ?? { [site]: 1 },
      stale: sampler.isStale(topic),
      counts: sampler.counts(topic),
      decision: state.targets.lastDecision(service.name, site),
    };
  });
}

export function usageOf(state: State, { host, id }: Instance): Usage | undefined {
  return state.figures.get(host)?.instances[id];
}

export type ServiceFigures = Pick<
  ServiceStatus,
  'name' | 'revision' | 'desired' | 'stale' | 'counts' | 'decision' | 'sites' | 'certificate'
>;

/** The part of a service's status that the metrics also report. It is far quicker to make than the whole. */
export function serviceFigures(modules: Modules, name: string): ServiceFigures {
  const { state, dns, demand, control } = modules;
  const { service, revision } = state.catalogue.service(name);
  const { isDivided } = state.catalogue.sites;
  const sites = isDivided ? serviceAtSites(modules, service, control.reconciler.planOf(name)) : undefined;
  const busiest = sites?.reduce((most, each) => (each.wanted > most.wanted ? each : most));
  return {
    name,
    revision,
    desired: state.targets.of(service).count,
    stale: isStale(modules, name),
    counts: demand.sampler.total(name),
    decision: state.targets.lastDecision(name, busiest?.site),
    sites,
    certificate: dns.certificates.status(name),
  };
}

export function serviceStatus(modules: Modules, name: string): ServiceStatus {
  const { state, hosts, demand, control } = modules;
  const entry = state.catalogue.service(name);
  const { service } = entry;
  const running = inForce(entry);
  const plan = control.reconciler.planOf(name);
  const instances = state.served(name).map((instance) => ({
    ...instance,
    address: instance.address ?? null,
    outgoing: isActive(instance) && plan.outgoing.includes(instance.id),
    usage: usageOf(state, instance),
    connections: state.connections.of(instance.id),
  }));
  const unit = unitOf(modules, service);
  const counted = learns(service) ? undefined : COUNTED[unit];
  return Object.assign(serviceFigures(modules, name), {
    port: service.port,
    asleep: state.targets.isAsleep(service),
    hold: state.targets.hold(service),
    unit,
    advice: counted && adviceFor(state, running, counted),
    learned: demand.loads.learned(name),
    outgrown: isOutgrown(modules, service) || undefined,
    problem: obstacleTo(modules, name, plan),
    stateful: control.volumes.status(name),
    rollout: entry.rollout && shownRollout(entry.rollout),
    runningCapacity: running === entry ? undefined : running.service.capacity,
    pullAhead: hosts.pullAhead.status(name),
    instances: instances.sort((a, b) => a.host.localeCompare(b.host) || a.createdAt - b.createdAt),
  });
}

export function hostStatuses(modules: Modules): Status['hosts'] {
  return shownHosts(modules).map((host) => ({ ...host, instances: modules.state.instances.onHost(host.name).length }));
}

/** With `only`, the status has just those services, and no hosts. */
export function fleetStatus(modules: StatusSource, only?: readonly string[]): Status {
  const { state, dns, problems } = modules;
  const followers = dns.followers.status();
  const warnings = state.warnings.flatMap((source) => source());
  return {
    problems: problems.list(),
    warnings: warnings.length > 0 ? warnings : undefined,
    leadership: state.leadership.status,
    interval: state.interval,
    nameServers: dns.nameServers.status(),
    followers: followers.length > 0 ? followers : undefined,
    sites: state.catalogue.sites.isDivided ? listSites(state) : undefined,
    services: (only ?? [...state.catalogue.services.keys()].sort()).map((name) => serviceStatus(modules, name)),
    hosts: only ? [] : hostStatuses(modules),
  };
}

/** The status without its services. */
export function hostsStatus(modules: StatusSource): Status {
  return { ...fleetStatus(modules, []), hosts: hostStatuses(modules) };
}
