import type { DnsRecord, DnsTable } from '../dns-lb/table.ts';
import type { Instance } from '../model/instance.ts';
import type { Service } from '../model/service.ts';

/** The names that a service answers at, relative to the zone: its own, and one per build. */
export function namesOf(service: Service): string[] {
  return [service.name, ...Object.keys(service.builds).map((build) => `${build}.${service.name}`)];
}

function recordsOf(service: Service, instances: readonly Instance[]): DnsRecord[] {
  return instances
    .filter(({ state }) => state === 'ready')
    .flatMap(({ address, build, site }) => {
      const names = Object.hasOwn(service.builds, build) ? [service.name, `${build}.${service.name}`] : [service.name];
      return address === undefined ? [] : names.map((name) => ({ name, address, weight: 1, site }));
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
