import { buildCapacity, hasOwnCapacities, isMix } from '../../lib/model/capacity.ts';
import type { Target } from '../../lib/model/decision.ts';
import type { Standing } from '../roles.ts';
import { inForce } from '../rollout/in-force.ts';
import { sidesOf, splitBetween } from '../rollout/sides.ts';
import type { ServiceEntry } from '../store/catalogue.ts';
import { capacityOfParts, partsOf, type Split } from './parts.ts';

/** False for the usual service, all of whose instances count the same. */
export function isSplit(entry: ServiceEntry, target?: Target): boolean {
  const { service } = inForce(entry);
  return entry.rollout?.state === 'running' || !!target?.builds || isMix(service.use) || hasOwnCapacities(service);
}

export function splitOf(entry: ServiceEntry, standing: Standing, interval: number): Split | undefined {
  if (!isSplit(entry, standing.target)) return undefined;
  const sides = sidesOf(entry, standing, interval);
  if (sides) return splitBetween(sides, standing);
  const running = inForce(entry);
  const parts = partsOf(running, standing, interval);
  const capacityOf: Split['capacityOf'] = ({ build }) =>
    buildCapacity((Object.hasOwn(running.service.builds, build) ? running : entry).service, build, interval);
  return { parts, floor: capacityOfParts(parts), capacityOf };
}
