import { buildCapacity, hasOwnCapacities, isMix } from '../../model/capacity.ts';
import type { Standing } from '../roles.ts';
import type { ServiceEntry } from '../store/catalogue.ts';
import { capacityOfParts, partsOf, type Split } from './parts.ts';

/** Undefined for the usual service, all of whose instances count the same. */
export function splitOf(entry: ServiceEntry, standing: Standing, interval: number): Split | undefined {
  const { service } = entry;
  if (!standing.target.builds && !isMix(service.use) && !hasOwnCapacities(service)) return undefined;
  const parts = partsOf(entry, standing, interval);
  return { parts, floor: capacityOfParts(parts), capacityOf: ({ build }) => buildCapacity(service, build, interval) };
}
