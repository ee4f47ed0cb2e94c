import type { Host } from '../model/host.ts';
import { type Instance, type InstanceSpec, isActive } from '../model/instance.ts';
import { roomOn, tighter } from '../optimizer/host-room.ts';
import type { Candidate } from '../optimizer/placement.ts';
import { type BackOff, roomAfterFailures } from './back-off.ts';
import { isWanted } from './plan.ts';

/** How a host looks to the service that would run `spec` there. `residents` are its instances of all services. */
export function candidateOf(
  host: Host,
  residents: readonly Instance[],
  spec: InstanceSpec,
  backOff: BackOff,
  now: number,
): Candidate {
  const active = residents.filter(isActive);
  const own = active.filter((instance) => instance.service === spec.service && isWanted(instance, [spec], host));
  const starting = own.filter(({ state }) => state === 'starting').length;
  const room = tighter(roomOn(host, residents, spec), roomAfterFailures(backOff, starting, now));
  return { name: host.name, total: active.length, own: own.length, ...room };
}
