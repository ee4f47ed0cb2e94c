import type { Played, SimulatedHost } from './simulation.ts';
import { percentile99 } from './workload.ts';

/** A request is late if it waits longer than this before its work begins. */
export const LATE_MS = 1000;
/** What an instance that has drained is taken to need to stop. */
export const STOP_MS = 500;

export interface RequestFigures {
  /** The share of requests, from 0 to 1. */
  late: number;
  /** The 99th percentile of the waits, in seconds. */
  p99Wait: number;
  /** The mean of the instances that exist. */
  instances: number;
  startsPerMinute: number;
}

export function lateShare(waits: Float64Array): number {
  return waits.reduce((late, wait) => late + Number(wait > LATE_MS), 0) / (waits.length || 1);
}

export function figuresOf({ waits, instanceMs, starts }: Played, { scoredFrom, until }: SimulatedHost): RequestFigures {
  const scoredMs = until - scoredFrom;
  return {
    late: lateShare(waits),
    p99Wait: percentile99(waits) / 1000,
    instances: instanceMs / scoredMs,
    startsPerMinute: (starts * 60_000) / scoredMs,
  };
}
