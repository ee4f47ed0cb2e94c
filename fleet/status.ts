import type { ServiceStatus, Status } from '../model/api-wire.ts';
import type { Fleet } from './fleet.ts';

export function serviceStatus(fleet: Fleet, name: string): ServiceStatus {
  const { service, revision } = fleet.service(name);
  const instances = fleet.book.ofService(name).map((instance) => ({
    ...instance,
    address: instance.address ?? null,
    usage: fleet.figures.get(instance.host)?.instances[instance.id],
  }));
  return {
    name,
    revision,
    port: service.port,
    desired: fleet.targets.of(service).count,
    stale: fleet.sampler.isStale(name),
    decision: fleet.targets.lastDecision(name),
    problem: fleet.reconciler.problem(name),
    instances: instances.sort((a, b) => a.host.localeCompare(b.host) || a.createdAt - b.createdAt),
  };
}

export function fleetStatus(fleet: Fleet): Status {
  return {
    interval: fleet.interval,
    nameServers: fleet.nameServers.status(),
    services: [...fleet.store.catalogue.services.keys()].sort().map((name) => serviceStatus(fleet, name)),
    hosts: fleet.hosts.all().map((host) => ({ ...host, instances: fleet.book.onHost(host.name).length })),
  };
}
