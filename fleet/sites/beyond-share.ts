import { apportion, buildsToChoose, mixOf } from '../../lib/model/capacity.ts';
import { type Instance, isActive } from '../../lib/model/instance.ts';
import { siteOfHost } from '../../lib/model/site.ts';
import type { FleetParts } from '../reconciler.ts';
import type { Standing } from '../roles.ts';
import { inForce } from '../rollout/in-force.ts';

/** Instances of a build in use that their site has too many of: more than its part of a mix, or than a goal's base. */
export function beyondShare({ catalogue, interval }: FleetParts, name: string, whole: Standing): Instance[] {
  const entry = catalogue.services.get(name);
  if (!entry) return [];
  const { service } = inForce(entry);
  const mix = mixOf(service, interval());
  const base = service.base && !buildsToChoose(service).includes(service.base.build) ? service.base : undefined;
  if (mix.length === 0 && !base) return [];
  const present = whole.instances.filter((each) => isActive(each) || each.state === 'draining');
  return [...Map.groupBy(present, ({ site }) => site)].flatMap(([site, there]) => {
    const of = (build: string): Instance[] => there.filter((each) => each.build === build);
    if (base) {
      const { core } = whole.target;
      const host = base.host ?? core?.host;
      const isHere = host === undefined || siteOfHost(whole.hostNamed(host)) === site;
      return of(base.build).slice(isHere ? (base.count ?? core?.count ?? service.replicas.min) : 0);
    }
    const shares = apportion(mix, there.length);
    return mix.flatMap(({ build }, at) => of(build).slice(shares[at]));
  });
}
