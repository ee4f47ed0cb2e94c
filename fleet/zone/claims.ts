import type { StaticRecord } from '../../model/record.ts';
import type { Service } from '../../model/service.ts';
import { namesOf } from '../dns-table.ts';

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

export function claimsOf({ zones, services }: ZoneFacts): Claims {
  const claims: Claims = new Map();
  for (const service of services) {
    for (const name of service.hostnames ?? []) claims.set(name, { service: service.name, isHostname: true });
    for (const name of zones.flatMap((zone) => namesOf(service).map((relative) => `${relative}.${zone}`))) {
      claims.set(name, { service: service.name, isHostname: false });
    }
  }
  return claims;
}
