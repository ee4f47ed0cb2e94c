import { EdgetideError } from '../../lib/model/errors.ts';
import type { Trace } from '../backtest/trace.ts';

/** One process can play this many clients in an interval without itself becoming the bottleneck. */
export const LARGEST_BATCH = 5000;

/** The load of Valsamas et al.: 100 clients seven times, then 20 three times. */
export function* paperCycle(count = Infinity): Generator<number> {
  for (let batch = 0; batch < count; batch++) yield batch % 10 < 7 ? 100 : 20;
}

/** One batch per row from `fromRow`, which counts from 1. A gap in the trace is an interval with no clients. */
export function traceBatches({ rows }: Trace, fromRow: number, count: number, scale: number): number[] {
  if (fromRow > rows.length) {
    throw new EdgetideError('invalid', `The trace has only ${rows.length} rows.`, 'Choose an earlier --from-row.');
  }
  const batches = rows.slice(fromRow - 1, fromRow - 1 + count).map(({ demand }) => Math.round((demand ?? 0) * scale));
  const tooLarge = batches.findIndex((clients) => clients > LARGEST_BATCH);
  if (tooLarge >= 0) {
    const problem = `Row ${fromRow + tooLarge} needs ${batches[tooLarge]} clients, and the limit is ${LARGEST_BATCH}.`;
    throw new EdgetideError('invalid', problem, 'Shrink the trace with --scale, such as --scale 0.1.');
  }
  return batches;
}
