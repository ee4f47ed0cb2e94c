import { NAME_SERVER_LABEL } from '../../../dns-lb/settings.ts';
import { refuseConflict } from '../../../lib/model/errors.ts';
import { relativeTo } from '../../../lib/model/hostname.ts';
import type { DnsListener } from '../../../lib/model/name-servers.ts';
import type { StaticRecord } from '../../../lib/model/record.ts';
import { givesAddress } from '../../../lib/model/record.ts';
import { isInZones } from '../../../lib/model/record-value.ts';
import type { Service } from '../../../lib/model/service.ts';
import { namesOf } from '../table.ts';

/** All that decides whether a name is free. */
export interface ZoneFacts {
  zones: readonly string[];
  /** The name servers' host names. */
  nameServers: readonly string[];
  services: Service[];
  records: ReadonlyMap<string, readonly StaticRecord[]>;
}

/** The service that answers at each fully qualified name. */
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

/** As `claimsOf` at these names, and far quicker among thousands of services. Other names may be missing. */
export function claimsAt(names: readonly string[], { zones, services }: Pick<ZoneFacts, 'zones' | 'services'>): Claims {
  const labels = new Set(names.flatMap((name) => name.split('.')));
  return claimsOf({ zones, services: services.filter(({ name, hostnames }) => hostnames || labels.has(name)) });
}

/** Whether a name server may take this name by default: `ns.ZONE`, and `NAME.ns.ZONE` for an extra one. */
function isForNameServers(name: string, zones: readonly string[]): boolean {
  return zones.some((zone) => relativeTo(`${NAME_SERVER_LABEL}.${zone}`, name) !== undefined);
}

/**
 * The service that already answers at the host name which an extra name server has chosen. The service keeps the
 * name, and that server is left out of the NS records.
 */
export function serviceAtHostname({ zone, hostname }: DnsListener, services: () => Service[]): string | undefined {
  const zones = [zone];
  if (!hostname || !isInZones(zones, hostname) || isForNameServers(hostname, zones)) return undefined;
  return claimsAt([hostname], { zones, services: services() }).get(hostname)?.service;
}

/** In lower case, without the final dot. */
export function normalName(name: string): string {
  return name.toLowerCase().replace(/\.$/, '');
}

/** Refuses a service that would answer at a name which is taken or reserved. */
export function checkNames(service: Service, facts: ZoneFacts): void {
  const wanted = [...claimsOf({ ...facts, services: [service] }).keys()];
  const others = claimsAt(wanted, { ...facts, services: facts.services.filter(({ name }) => name !== service.name) });
  const stored = facts.services.filter(({ name }) => name === service.name);
  // A stored service may keep a name that it already has, or its owner could no longer change it.
  const held = claimsOf({ ...facts, services: stored });
  const check = (name: string, otherwise: string): void => {
    if (held.has(name) && facts.nameServers.includes(name)) return;
    if (!held.has(name) && (facts.nameServers.includes(name) || isForNameServers(name, facts.zones))) {
      refuseConflict(`${name} is kept for the zone’s name servers.`, `To go on, ${otherwise}.`);
    }
    checkFree(name, otherwise, others, facts);
  };
  for (const relative of namesOf(service)) {
    const rename = `give ${relative === service.name ? 'this service' : 'the build'} another name`;
    for (const zone of facts.zones) check(`${relative}.${zone}`, rename);
  }
  const [, ...ofBuilds] = namesOf(service);
  for (const name of service.hostnames ?? []) {
    const drop = `take it out of the hostnames of ${service.name}`;
    check(name, drop);
    if (facts.zones.some((zone) => ofBuilds.some((build) => `${build}.${zone}` === name))) {
      refuseConflict(`${name} is the name of one of this service’s builds.`, `Rename the build, or ${drop}.`);
    }
  }
}

function checkFree(name: string, otherwise: string, others: Claims, { records }: ZoneFacts): void {
  const claim = others.get(name);
  if (claim) {
    const remedy = claim.isHostname ? `Take it out of the hostnames of ${claim.service}` : `Delete ${claim.service}`;
    refuseConflict(`${name} belongs to the service ${claim.service}.`, `${remedy}, or ${otherwise}.`);
  }
  const addressRecords = records.get(name)?.filter(givesAddress) ?? [];
  const types = [...new Set(addressRecords.map(({ type }) => type))];
  if (types.length === 0) return;
  const commands = types.map((type) => `\`edgetide record rm ${name} ${type}\``).join(' and ');
  refuseConflict(`${name} has a static ${types.join(' and ')} record.`, `Run ${commands}, or ${otherwise}.`);
}

export function hostnameWarnings({ name, hostnames = [] }: Service, zones: readonly string[]): string[] {
  const [zone] = zones;
  if (zone === undefined) return [];
  const outside = hostnames.filter((hostname) => !isInZones(zones, hostname));
  return outside.map(
    (each) => `${each} is outside the zone ${zone}. Add to its own zone: ${each}. CNAME ${name}.${zone}.`,
  );
}

/** Warns of services that were stored before a name server took their name. */
export function hiddenNameWarnings(facts: Pick<ZoneFacts, 'zones' | 'nameServers' | 'services'>): string[] {
  const claims = claimsAt(facts.nameServers, facts);
  return [...new Set(facts.nameServers)].flatMap((name) => {
    const claim = isInZones(facts.zones, name) && claims.get(name);
    if (!claim) return [];
    const remedy = claim.isHostname
      ? 'Take it out of its hostnames.'
      : 'Apply it under another name, and delete this one.';
    return `${name} is a name server’s name, so the service ${claim.service} does not answer there. ${remedy}`;
  });
}
