import type { Span } from '../../../lib/model/timeline.ts';
import type { Measure } from '../results/result.ts';
import { meanOf } from '../run/aggregate.ts';
import type { Reading } from '../run/usage.ts';

/** A busy agent reads its instances less often, so a step without a reading is 0 only if none was there to read. */
function unreadCpu(spans: readonly Span[], host: string, time: number): 0 | undefined {
  const wasServing = spans.some(
    (span) => span.host === host && span.stage === 'ready' && span.from <= time && time < (span.to ?? Infinity),
  );
  return wasServing ? undefined : 0;
}

/**
 * Each host's CPU in steps of `step` seconds from `began`, so that repetitions can be laid over each other. `spans` are
 * on the readings' clock.
 */
export function cpuOverTime(
  readings: readonly Reading[],
  began: number,
  step: number,
  spans: readonly Span[],
): Measure[] {
  const secondOf = ({ time }: Reading): number => Number((Math.ceil((time - began) / 1000 / step) * step).toFixed(3));
  return [...Map.groupBy(readings, ({ host }) => host)].flatMap(([host, ofHost]) =>
    [...Map.groupBy(ofHost, secondOf)].map(([second, within]) => ({
      labels: { host, second },
      values: {
        hostCpu: meanOf(within, 'hostCpu'),
        serviceCpu: meanOf(within, 'serviceCpu') ?? unreadCpu(spans, host, meanOf(within, 'time') ?? 0),
      },
    })),
  );
}
