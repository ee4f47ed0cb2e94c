import type { DnsRecord, DnsTable } from '../../dns-lb/table.ts';
import { type Instance, isActive, isInRotation } from '../../lib/model/instance.ts';
import { buildsInUse, type Service } from '../../lib/model/service.ts';
import type { Weights } from '../scheduler/index.ts';

/** The names that a service answers at, relative to the zone: its own, and one per build. */
export function namesOf(service: Service): string[] {
  return [service.name, ...Object.keys(service.builds).map((build) => `${build}.${service.name}`)];
}

export function serviceOfName(name: string): string {
  return name.slice(name.lastIndexOf('.') + 1);
}

export function publicAddressOf({ hostAddress, address }: Instance): string | undefined {
  return hostAddress ?? address;
}

/**
 * A forwarded host has one record for all its instances. It cannot tell which name a client looked up, so it is named
 * for a build only while it runs no other.
 */
function recordsOf(service: Service, instances: readonly Instance[], weights: Weights | undefined): DnsRecord[] {
  return [...Map.groupBy(instances.filter(isInRotation), publicAddressOf)].flatMap(([address, [first, ...others]]) => {
    if (address === undefined || !first) return [];
    const { build, site } = first;
    const oneBuild = Object.hasOwn(service.builds, build) && others.every((other) => other.build === build);
    const count = 1 + others.length;
    const weight = weights ? [first, ...others].reduce((sum, { id }) => sum + (weights.get(id) ?? 1), 0) : count;
    return [
      ...(weight > 0 ? [{ name: service.name, address, weight, site }] : []),
      ...(oneBuild ? [{ name: `${build}.${service.name}`, address, weight: count, site }] : []),
    ];
  });
}

/**
 * Lookups wait for a service that sleeps or is waking, under each name that its first instance could have. So they do
 * for one whose only instance is being replaced, if its host will queue the clients.
 */
function heldOf(service: Service, instances: readonly Instance[], queueHosts: readonly string[]): DnsTable['held'] {
  const maySleep = service.replicas.min === 0;
  const isQueuedFor = ({ host, state }: Instance): boolean =>
    queueHosts.includes(host) && (state === 'starting' || state === 'draining');
  if (instances.some(isInRotation) || (!maySleep && !instances.some(isQueuedFor))) return [];
  const addressesOf = (some: readonly Instance[]): string[] => [
    ...new Set(some.filter(maySleep ? isActive : isQueuedFor).flatMap((instance) => publicAddressOf(instance) ?? [])),
  ];
  const ofBuilds = buildsInUse(service).map(({ name }) => ({
    name: `${name}.${service.name}`,
    starting: addressesOf(instances.filter(({ build }) => build === name)),
  }));
  return [{ name: service.name, starting: addressesOf(instances) }, ...ofBuilds];
}

export function dnsTable(
  services: readonly Service[],
  instancesOf: (service: string) => readonly Instance[],
  weights?: ReadonlyMap<string, Weights>,
  queueHostsOf: (service: string) => readonly string[] = () => [],
): Omit<DnsTable, 'serial'> {
  const served = services.map((service) => [service, instancesOf(service.name)] as const);
  const aliases = services.flatMap(({ name, hostnames = [] }) => hostnames.map((hostname) => ({ name, hostname })));
  return {
    names: services.flatMap(namesOf),
    records: served.flatMap(([service, instances]) => recordsOf(service, instances, weights?.get(service.name))),
    held: served.flatMap(([service, instances]) => heldOf(service, instances, queueHostsOf(service.name)) ?? []),
    ...(aliases.length > 0 && { aliases }),
  };
}
