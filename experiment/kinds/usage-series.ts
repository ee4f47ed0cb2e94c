import type { Measure } from '../results/result.ts';
import { meanOf } from '../run/aggregate.ts';
import type { Reading } from '../run/usage.ts';

/** Each host's CPU in steps of `step` seconds from `began`, so that repetitions can be laid over each other. */
export function cpuOverTime(readings: readonly Reading[], began: number, step: number): Measure[] {
  const secondOf = ({ time }: Reading): number => Number((Math.ceil((time - began) / 1000 / step) * step).toFixed(3));
  return [...Map.groupBy(readings, ({ host }) => host)].flatMap(([host, ofHost]) =>
    [...Map.groupBy(ofHost, secondOf)].map(([second, within]) => ({
      labels: { host, second },
      values: { hostCpu: meanOf(within, 'hostCpu'), serviceCpu: meanOf(within, 'serviceCpu') ?? 0 },
    })),
  );
}
