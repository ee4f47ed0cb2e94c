import { isMix } from '../../lib/model/capacity.ts';
import type { InstanceSpec } from '../../lib/model/instance.ts';
import { siteOfHost } from '../../lib/model/site.ts';
import { whyNotOn } from '../../lib/optimizer/host-room.ts';
import type { Standing } from '../roles.ts';
import { inForce } from '../rollout/in-force.ts';
import type { Catalogue } from '../store/catalogue.ts';

/** The sites that have no host for some build of the service's mix. None while no site could take their place. */
export function unfitForMix(catalogue: Catalogue, service: string, { specs, hostNamed }: Standing): Set<string> {
  const entry = catalogue.services.get(service);
  if (!entry || !isMix(inForce(entry).service.use)) return new Set();
  const canRun = (name: string, spec: InstanceSpec): boolean => {
    const host = hostNamed(name);
    return host !== undefined && (!host.info || whyNotOn(host, host.info, spec) === undefined);
  };
  const bySite = [...Map.groupBy(catalogue.hosts.values(), siteOfHost)];
  const unfit = bySite.filter(([, hosts]) => !specs.every((spec) => hosts.some(({ name }) => canRun(name, spec))));
  return new Set(unfit.length < bySite.length ? unfit.map(([site]) => site) : []);
}
