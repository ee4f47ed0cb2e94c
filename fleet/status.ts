import type { ServiceStatus, Status } from '../lib/model/api-wire.ts';
import { instanceCapacity } from '../lib/model/capacity.ts';
import { isActive } from '../lib/model/instance.ts';
import type { Service } from '../lib/model/service.ts';
import { demandStatus } from './demand-status.ts';
import type { Fleet } from './fleet.ts';
import { hostWarnings } from './links/warnings.ts';
import { shownRollout } from './rollout/rollouts.ts';
import { serviceAtSites } from './sites/site-status.ts';
import { outgoingAmong } from './split/outgoing.ts';

function isOutgrown({ targets, sampler, interval }: Fleet, service: Service): boolean {
  const { count } = targets.of(service);
  const canGrow = count < targets.limited(service).replicas.max && !targets.hold(service);
  return !canGrow && (sampler.demand(service.name) ?? 0) > count * instanceCapacity(service, interval);
}

export function serviceStatus(fleet: Fleet, name: string): ServiceStatus {
  const entry = fleet.service(name);
  const { service, revision } = entry;
  const isOutgoing = outgoingAmong(entry, fleet.planner.standings(name), fleet.interval);
  const instances = fleet.reconciler.served(name).map((instance) => ({
    ...instance,
    address: instance.address ?? null,
    outgoing: isActive(instance) && isOutgoing(instance, fleet.hosts.get(instance.host)),
    usage: fleet.figures.get(instance.host)?.instances[instance.id],
    connections: fleet.connections.of(instance.id),
  }));
  const sites = serviceAtSites(fleet, service);
  const busiest = sites?.reduce((most, each) => (each.wanted > most.wanted ? each : most));
  return {
    name,
    revision,
    port: service.port,
    desired: fleet.targets.of(service).count,
    asleep: fleet.targets.isAsleep(service),
    stale: sites?.some(({ stale }) => stale) ?? fleet.sampler.isStale(name),
    hold: fleet.targets.hold(service),
    ...demandStatus(fleet, entry),
    counts: fleet.sampler.total(name),
    decision: fleet.targets.lastDecision(name, busiest?.site),
    sites,
    outgrown: isOutgrown(fleet, service) || undefined,
    problem: fleet.volumes.problem(name) ?? fleet.reconciler.problem(name),
    stateful: fleet.volumes.status(name),
    rollout: entry.rollout && shownRollout(entry.rollout),
    certificate: fleet.certificates.status(name),
    pullAhead: fleet.pullAhead.status(name),
    instances: instances.sort((a, b) => a.host.localeCompare(b.host) || a.createdAt - b.createdAt),
  };
}

export function fleetStatus(fleet: Fleet): Status {
  const followers = fleet.followers.status();
  const warnings = [
    ...hostWarnings(fleet),
    ...fleet.store.warnings,
    ...fleet.retention.warnings,
    ...(fleet.failover?.warnings ?? []),
    ...fleet.zone.warnings(),
    ...fleet.fileWarnings(),
  ];
  return {
    warnings: warnings.length > 0 ? warnings : undefined,
    leadership: fleet.leadership.status,
    interval: fleet.interval,
    nameServers: fleet.nameServers.status(),
    followers: followers.length > 0 ? followers : undefined,
    sites: fleet.store.catalogue.sites.inUse ? fleet.sites.list() : undefined,
    services: [...fleet.store.catalogue.services.keys()].sort().map((name) => serviceStatus(fleet, name)),
    hosts: fleet.hosts.all().map((host) => ({
      ...host,
      problem: host.problem ?? fleet.resolvers.problem(host.name),
      instances: fleet.book.onHost(host.name).length,
    })),
  };
}
