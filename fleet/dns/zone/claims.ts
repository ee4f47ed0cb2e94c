import { NAME_SERVER_LABEL } from '../../../dns-lb/settings.ts';
import { relativeTo } from '../../../lib/model/hostname.ts';
import type { DnsListener } from '../../../lib/model/name-servers.ts';
import type { StaticRecord } from '../../../lib/model/record.ts';
import { isInZones } from '../../../lib/model/record-name.ts';
import type { Service } from '../../../lib/model/service.ts';
import { namesOf } from '../table.ts';

/** All that decides whether a name is free. */
export interface ZoneFacts {
  zones: readonly string[];
  /** Their host names. */
  nameServers: readonly string[];
  services: readonly Service[];
  records: ReadonlyMap<string, readonly StaticRecord[]>;
}

/** The service that answers at each whole name. */
export type Claims = Map<string, { service: string; isHostname: boolean }>;

export function claimsOf({ zones, services }: Pick<ZoneFacts, 'zones' | 'services'>): Claims {
  const claims: Claims = new Map();
  for (const service of services) {
    for (const name of service.hostnames ?? []) claims.set(name, { service: service.name, isHostname: true });
    for (const name of zones.flatMap((zone) => namesOf(service).map((relative) => `${relative}.${zone}`))) {
      claims.set(name, { service: service.name, isHostname: false });
    }
  }
  return claims;
}

/** Whether a name server has this whole name, or may take it by default: `ns.ZONE`, and `NAME.ns.ZONE` for an extra one. */
export function isForNameServers(
  name: string,
  { zones, nameServers }: Pick<ZoneFacts, 'zones' | 'nameServers'>,
): boolean {
  return (
    nameServers.includes(name) || zones.some((zone) => relativeTo(`${NAME_SERVER_LABEL}.${zone}`, name) !== undefined)
  );
}

/**
 * The service that already answers at the host name which an extra name server has chosen. The service keeps the
 * name, and that server is left out of the NS records.
 */
export function serviceAtHostname(
  { zone, hostname }: DnsListener,
  services: () => readonly Service[],
): string | undefined {
  const zones = [zone];
  if (!hostname || !isInZones(zones, hostname) || isForNameServers(hostname, { zones, nameServers: [] }))
    return undefined;
  return claimsOf({ zones, services: services() }).get(hostname)?.service;
}
