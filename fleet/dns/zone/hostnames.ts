import { EdgetideError } from '../../../lib/model/errors.ts';
import { givesAddress } from '../../../lib/model/record.ts';
import { isInZones } from '../../../lib/model/record-name.ts';
import type { Service } from '../../../lib/model/service.ts';
import { namesOf } from '../table.ts';
import { type Claims, claimsOf, isForNameServers, type ZoneFacts } from './claims.ts';

/** Refuses a service that would answer at a name which is spoken for. */
export function checkNames(service: Service, facts: ZoneFacts): void {
  const others = claimsOf({ ...facts, services: facts.services.filter(({ name }) => name !== service.name) });
  const stored = facts.services.filter(({ name }) => name === service.name);
  // A stored service may keep a name that it already has, or its owner could no longer change it.
  const held = claimsOf({ ...facts, services: stored });
  const check = (name: string, otherwise: string): void => {
    if (held.has(name) && facts.nameServers.includes(name)) return;
    if (!held.has(name) && isForNameServers(name, facts)) {
      throw taken(`${name} is kept for the zone’s name servers.`, `To go on, ${otherwise}.`);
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
      throw taken(`${name} is the name of one of this service’s builds.`, `Rename the build, or ${drop}.`);
    }
  }
}

function checkFree(name: string, otherwise: string, others: Claims, { records }: ZoneFacts): void {
  const claim = others.get(name);
  if (claim) {
    const remedy = claim.isHostname ? `Take it out of the hostnames of ${claim.service}` : `Delete ${claim.service}`;
    throw taken(`${name} belongs to the service ${claim.service}.`, `${remedy}, or ${otherwise}.`);
  }
  const types = [
    ...new Set(
      records
        .get(name)
        ?.filter(givesAddress)
        .map(({ type }) => type),
    ),
  ];
  if (types.length === 0) return;
  const commands = types.map((type) => `\`edgetide record rm ${name} ${type}\``).join(' and ');
  throw taken(`${name} has a static ${types.join(' and ')} record.`, `Run ${commands}, or ${otherwise}.`);
}

function taken(problem: string, remedy: string): EdgetideError {
  return new EdgetideError('conflict', problem, remedy);
}

export function hostnameWarnings({ name, hostnames = [] }: Service, zones: readonly string[]): string[] {
  const [zone] = zones;
  if (zone === undefined) return [];
  return hostnames
    .filter((hostname) => !isInZones(zones, hostname))
    .map(
      (outside) => `${outside} is outside the zone ${zone}. Add to its own zone: ${outside}. CNAME ${name}.${zone}.`,
    );
}

/** For services that were stored before a name server had their name. */
export function hiddenNameWarnings(facts: Pick<ZoneFacts, 'zones' | 'nameServers' | 'services'>): string[] {
  // Status asks often, and a fleet may have thousands of services.
  const labels = new Set(facts.nameServers.flatMap((name) => name.split('.')));
  const services = facts.services.filter(({ name, hostnames }) => hostnames || labels.has(name));
  const claims = claimsOf({ ...facts, services });
  return [...new Set(facts.nameServers)].flatMap((name) => {
    const claim = isInZones(facts.zones, name) && claims.get(name);
    if (!claim) return [];
    const remedy = claim.isHostname
      ? 'Take it out of its hostnames.'
      : 'Apply it under another name, and delete this one.';
    return `${name} is a name server’s name, so the service ${claim.service} does not answer there. ${remedy}`;
  });
}
