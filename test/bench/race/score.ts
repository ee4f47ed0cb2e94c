import { sum } from 'simple-statistics';
import { LATE_MS } from '../../../evaluation/backtest/requests/figures.ts';
import { percentile99 } from '../../../evaluation/backtest/requests/workload.ts';
import type { Range } from '../../../lib/model/range.ts';
import type { Visit } from '../client/play.ts';
import type { Lifetime } from './lifetimes.ts';

/** What one contender did. */
export interface Lane {
  name: string;
  visits: Visit[];
  lifetimes: Lifetime[];
  startMs: number;
  stopMs: number;
}

export interface Score {
  /** The share of requests that were late or failed. */
  late: number;
  p99Ms: number;
  instanceMs: number;
  starts: number;
}

export function lateShare(waits: Float64Array): number {
  return waits.filter((wait) => wait > LATE_MS).length / waits.length;
}

export function instanceMsIn(lifetimes: readonly Lifetime[], range: Range): number {
  return sum(
    lifetimes.map(({ from, to = Infinity }) => Math.max(Math.min(to, range.to) - Math.max(from, range.from), 0)),
  );
}

/** Instances count within `range`, which is the trace's, as they do in a replay. */
export function scoreOf({ visits, lifetimes }: Lane, range: Range): Score {
  const waits = Float64Array.from(visits, ({ waitMs }) => waitMs);
  return {
    late: lateShare(waits),
    p99Ms: percentile99(waits),
    instanceMs: instanceMsIn(lifetimes, range),
    starts: lifetimes.filter(({ from }) => from >= range.from && from < range.to).length,
  };
}
