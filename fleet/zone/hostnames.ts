import { EdgetideError } from '../../model/errors.ts';
import { givesAddress } from '../../model/record.ts';
import { isInZones } from '../../model/record-name.ts';
import type { Service } from '../../model/service.ts';
import { namesOf } from '../dns-table.ts';
import { type Claims, claimsOf, type ZoneFacts } from './claims.ts';

/** Refuses a service that would answer at a name which is spoken for. */
export function checkNames(service: Service, facts: ZoneFacts): void {
  const others = claimsOf({ ...facts, services: facts.services.filter(({ name }) => name !== service.name) });
  for (const relative of namesOf(service)) {
    const rename = `give ${relative === service.name ? 'this service' : 'the build'} another name`;
    for (const zone of facts.zones) checkFree(`${relative}.${zone}`, rename, others, facts);
  }
  const [, ...ofBuilds] = namesOf(service);
  for (const name of service.hostnames ?? []) {
    const drop = `take it out of the hostnames of ${service.name}`;
    checkFree(name, drop, others, facts);
    if (facts.nameServers.includes(name))
      throw taken(`${name} is the name server’s own name.`, `Rename the name server, or ${drop}.`);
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
