import type { VNode } from 'preact';
import type { FleetRow } from '../../../lib/model/fleet-view.ts';
import { plural } from '../../../lib/model/units.ts';
import { SPARK_HEIGHT, sparkPaths } from './spark-paths.ts';

export function Sparkline({ demand, capacity }: Pick<FleetRow, 'demand' | 'capacity'>): VNode {
  const counted = demand.filter((value) => value !== null).length;
  if (counted === 0) return <span class="et-muted">nothing counted</span>;
  const short = demand.filter((value, at) => (value ?? 0) > (capacity[at] ?? Number.POSITIVE_INFINITY)).length;
  const intervals = plural(counted, 'interval');
  const hasCapacity = capacity.some((value) => value !== null);
  const paths = sparkPaths(demand, capacity);
  return (
    <svg class="et-spark" role="img" viewBox={`0 0 ${demand.length} ${SPARK_HEIGHT}`} preserveAspectRatio="none">
      <title>{hasCapacity ? `Demand was above capacity in ${short} of ${intervals}` : `Demand in ${intervals}`}</title>
      <path class="et-spark-capacity" d={paths.capacity} />
      <path class="et-spark-shortfall" d={paths.shortfall} />
      <path class="et-spark-demand" d={paths.demand} />
    </svg>
  );
}
