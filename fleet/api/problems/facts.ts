import { statedCapacity } from '../../../lib/model/capacity.ts';
import type { Host } from '../../../lib/model/host.ts';
import type { Service } from '../../../lib/model/service.ts';
import type { ServicePlan } from '../../scheduler/index.ts';
import type { ServiceEntry } from '../../state/index.ts';
import type { Modules } from '../lower-modules.ts';
import type { FleetFacts, ServiceFacts, UpkeepFacts } from './findings.ts';

export function isOutgrown({ state: { targets, interval }, demand }: Modules, service: Service): boolean {
  const { count } = targets.of(service);
  const canGrow = count < targets.limited(service).replicas.max && !targets.hold(service);
  const capacity = canGrow ? undefined : statedCapacity(demand.loads.rated(service), interval);
  return capacity !== undefined && (demand.sampler.total(service.name)?.demand ?? 0) > count * capacity;
}

export function isStale({ state, demand }: Modules, service: string): boolean {
  return state.catalogue.sites.topicsOf(service).some((topic) => demand.sampler.isStale(topic));
}

/** Why fewer of the service's instances run than desired. */
export function obstacleTo({ control }: Modules, service: string, plan: ServicePlan | undefined): string | undefined {
  return control.volumes.problem(service) ?? (plan && control.reconciler.problem(plan));
}

/** The hosts, each with what its link or its resolver reports. */
export function shownHosts({ state, hosts }: Modules): Host[] {
  return state.hosts.all().map((host) => ({ ...host, problem: host.problem ?? hosts.resolvers.problem(host.name) }));
}

export function fleetFacts(modules: Modules): FleetFacts {
  const { state, dns } = modules;
  return {
    leaderTrouble: state.leadership.problem,
    hasNameServer: dns.nameServers.status().length > 0,
    followers: dns.followers.status(),
    hosts: shownHosts(modules),
  };
}

/** Reads only memory, and plans nothing. */
export function serviceFacts(modules: Modules, { service, rollout }: ServiceEntry, plan?: ServicePlan): ServiceFacts {
  const { state, demand, control } = modules;
  const { name } = service;
  return {
    name,
    desired: state.targets.of(service).count,
    instances: state.served(name),
    obstacle: obstacleTo(modules, name, plan),
    stale: isStale(modules, name),
    outgrown: isOutgrown(modules, service),
    ceiling: demand.loads.learned(name)?.ceiling,
    uncountedAt: demand.loads.uncountedAt(name),
    hold: state.targets.hold(service),
    rollout,
    stateful: control.volumes.status(name),
  };
}

export function upkeepFacts({ state, dns, hosts }: Modules): UpkeepFacts {
  return {
    warnings: [...state.warnings.flatMap((source) => source()), ...(state.leadership.status?.warnings ?? [])],
    services: [...state.catalogue.services.keys()].map((name) => ({
      name,
      certificate: dns.certificates.status(name),
      pullAhead: hosts.pullAhead.status(name),
    })),
  };
}
