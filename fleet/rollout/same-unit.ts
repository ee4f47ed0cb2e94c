import { scalesOnCpu } from '../../lib/model/capacity.ts';
import type { Service } from '../../lib/model/service.ts';
import type { ServiceEntry } from '../store/catalogue.ts';

/** The two sides of a rollout are weighed by capacity, so an old one in another unit takes the new one's. */
export function inUnitOf(next: Service, previous: ServiceEntry): ServiceEntry {
  const { service, rollout } = previous;
  if (scalesOnCpu(service) === scalesOnCpu(next)) return previous;
  const builds = Object.entries(service.builds).map(([name, build]) => [
    name,
    { ...build, capacity: next.builds[name]?.capacity },
  ]);
  return {
    ...previous,
    service: { ...service, capacity: next.capacity, builds: Object.fromEntries(builds) },
    ...(rollout?.base && { rollout: { ...rollout, base: inUnitOf(next, rollout.base) } }),
  };
}
