import type { DnsRecord, DnsTable } from '../dns-lb/table.ts';
import type { Instance } from '../model/instance.ts';
import type { Service } from '../model/service.ts';

/** The names that a service answers at, relative to the zone: its own, and one per build. */
export function namesOf(service: Service): string[] {
  return [service.name, ...Object.keys(service.builds).map((build) => `${build}.${service.name}`)];
}

/**
 * A forwarded host has one record for all its instances. It cannot tell which name a client looked up, so it is named
 * for a build only while it runs no other.
 */
function recordsOf(service: Service, instances: readonly Instance[]): DnsRecord[] {
  const ready = instances.filter(({ state }) => state === 'ready');
  const byAddress = Map.groupBy(ready, ({ hostAddress, address }) => hostAddress ?? address);
  return [...byAddress].flatMap(([address, [first, ...others]]) => {
    if (address === undefined || !first) return [];
    const { build, site } = first;
    const oneBuild = Object.hasOwn(service.builds, build) && others.every((other) => other.build === build);
    const names = oneBuild ? [service.name, `${build}.${service.name}`] : [service.name];
    return names.map((name) => ({ name, address, weight: 1 + others.length, site }));
  });
}

export function dnsTable(
  serial: number,
  services: readonly Service[],
  instancesOf: (service: string) => readonly Instance[],
): DnsTable {
  const records = services.flatMap((service) => recordsOf(service, instancesOf(service.name)));
  return { serial, names: services.flatMap(namesOf), records };
}
