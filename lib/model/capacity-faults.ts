import type { Build } from './build.ts';
import { type Rated, scalesOnCpu } from './capacity.ts';
import { isCpu, millicoresIn } from './units.ts';

/** `build` has its inherited fields. The path is that of the capacity at fault. */
export function capacityFault(
  service: Pick<Rated, 'capacity'>,
  name: string,
  { capacity: own, resources }: Build,
): { path: string[]; message: string } | undefined {
  const path = own === undefined ? ['capacity'] : ['builds', name, 'capacity'];
  const capacity = own ?? service.capacity;
  if (isCpu(capacity) !== scalesOnCpu(service)) {
    const unit = scalesOnCpu(service) ? 'CPU, such as 0.6 cpu' : 'a count or a rate, such as 200/s';
    return { path, message: `must be in the unit of the service’s capacity: ${unit}` };
  }
  const limit = resources?.cpus;
  if (limit === undefined || !(millicoresIn(capacity) >= limit * 1000)) return undefined;
  return { path, message: `must be below the ${limit} cpu that resources.cpus lets build ${name} use` };
}
