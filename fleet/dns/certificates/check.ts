import { isDeepStrictEqual } from 'node:util';
import { messageOf } from '../../../lib/model/errors.ts';
import { namesServed } from '../../../lib/model/front.ts';
import type { Service } from '../../../lib/model/service.ts';
import type { Fleet } from '../../index.ts';
import { obstacleTo, outsideZones } from './obstacles.ts';
import { leafOf, namesMissing } from './pem.ts';
import { checkSupplied, isSupplier, suppliedProblem } from './supplied.ts';
import { zoneViewOf } from './zone-view.ts';

function check(fleet: Fleet, service: Service, now: number): (string | undefined)[] {
  const { zones } = fleet.nameServers;
  const { secrets } = fleet.store.catalogue;
  const names = namesServed(service, zones);
  if (isSupplier(service)) {
    const missing = namesMissing(leafOf(checkSupplied(service, secrets, zones, now)).leaf, names);
    const uncovered = `The certificate does not cover ${missing.join(' or ')}, so clients must use its \`hostnames\`.`;
    return [suppliedProblem(service, secrets, now), missing.length > 0 ? uncovered : undefined];
  }
  if (zones.length === 0)
    return ['No certificate is ordered until a name server listens. Deploy a flow with a DNS balancer.'];
  const outside = outsideZones(names, zones);
  if (outside) throw outside;
  return [obstacleTo(names, fleet.certificates.settings, zoneViewOf(fleet))?.message];
}

/** For `apply`. Throws if the service's `tls` cannot work, and gives the warnings otherwise. */
export function checkTls(fleet: Fleet, service: Service, now: number): string[] {
  if (!service.tls) return [];
  try {
    return check(fleet, service, now).filter((warning) => warning !== undefined);
  } catch (error) {
    // A certificate that has gone bad since must not hold up a change to something else.
    const { tls, hostnames } = fleet.store.catalogue.services.get(service.name)?.service ?? {};
    if (isDeepStrictEqual([tls, hostnames], [service.tls, service.hostnames])) return [messageOf(error)];
    throw error;
  }
}
