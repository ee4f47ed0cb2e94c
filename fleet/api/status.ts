import type { ServiceStatus, Status } from '../../lib/model/api-wire.ts';
import { instanceCapacity, scalesOnCpu } from '../../lib/model/capacity.ts';
import type { Advice, DemandUnit } from '../../lib/model/demand.ts';
import { speaksHttp } from '../../lib/model/front.ts';
import { isActive } from '../../lib/model/instance.ts';
import type { Service } from '../../lib/model/service.ts';
import { shownRollout } from '../control/rollout/rollouts.ts';
import { adviseOn, type Cost } from '../hosts/advice.ts';
import type { Fleet } from '../index.ts';
import { hostWarnings } from '../links/warnings.ts';
import { outgoingAmong } from '../scheduler/split.ts';
import { serviceAtSites } from '../sites/site-status.ts';
import type { ServiceEntry } from '../state/catalogue.ts';
import { kindOfHost, subjectOf } from '../state/profile-keys.ts';
import { inForce } from '../state/revisions.ts';
import { specsOf } from '../state/specs.ts';

const COSTS = { request: 'busyRequest', connection: 'busyConnection' } as const;
const COUNTED: Partial<Record<DemandUnit, Cost['per'][]>> = {
  requests: ['request'],
  connections: ['connection'],
  mixed: ['request', 'connection'],
};

function unitOf(fleet: Fleet, service: Service): DemandUnit {
  const { name } = service;
  if (fleet.outside.has(name)) return 'outside';
  if (scalesOnCpu(service)) return 'cpu';
  if (fleet.nameServers.counting === 'lookups' || fleet.sampler.total(name)?.connections === null) return 'lookups';
  const heard = fleet.book.ofService(name).flatMap(({ id }) => fleet.connections.of(id) ?? []);
  // Until an instance is heard from, it is what the hosts would count.
  const byRequest =
    heard.length > 0
      ? heard.map(({ requests }) => requests !== undefined)
      : fleet.hosts.all().flatMap(({ info }) => (info ? info.advertise !== undefined && speaksHttp(service) : []));
  if (!byRequest.includes(true)) return 'connections';
  return byRequest.includes(false) ? 'mixed' : 'requests';
}

function adviceFor(fleet: Fleet, entry: ServiceEntry, counted: readonly Cost['per'][]): Advice[] {
  const hosts = new Set(fleet.book.ofService(entry.service.name).map(({ host }) => host));
  const infos = [...hosts].flatMap((host) => fleet.hosts.get(host)?.info ?? []);
  return specsOf(entry).map((spec) => {
    // With no instance, no kind matches, and the ledger gives the latest that it has.
    const kinds = infos.length > 0 ? new Set(infos.map((info) => kindOfHost(info, spec.runtime))) : [''];
    const costs = [...kinds].flatMap((kind) =>
      counted.flatMap((per) => {
        const figure = fleet.profiles.ledger.figure(subjectOf(spec), kind, COSTS[per], true);
        return figure ? { ...figure, per } : [];
      }),
    );
    return adviseOn(spec.build, spec.cpus, costs);
  });
}

/** What a service's demand is counted in, and the capacity that its measurements suggest. */
export function demandStatus(fleet: Fleet, entry: ServiceEntry): Pick<ServiceStatus, 'unit' | 'advice'> {
  const unit = unitOf(fleet, entry.service);
  const counted = COUNTED[unit];
  return { unit, advice: counted && adviceFor(fleet, inForce(entry), counted) };
}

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
