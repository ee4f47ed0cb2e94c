import type { Target } from '../../lib/model/decision.ts';
import { siteOfHost } from '../../lib/model/site.ts';
import type { Standing } from '../roles.ts';

/** The part of a service's standing that is at one site. Hosts of other sites do not exist for it. */
export function standingAt(whole: Standing, site: string, target: Target, warm: number): Standing {
  const hostNamed: Standing['hostNamed'] = (name) => {
    const host = whole.hostNamed(name);
    return siteOfHost(host) === site ? host : undefined;
  };
  const instances = whole.instances.filter((instance) => instance.site === site);
  return { ...whole, site, target, warm, instances, hostNamed };
}
