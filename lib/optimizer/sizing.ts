import { ROUNDING_NOISE } from '../model/capacity.ts';
import type { Spread } from '../model/spread.ts';
import { demandAt, expectedBetween } from '../model/spread.ts';

// Float arithmetic can turn a forecast of 100 into 100.00000000000001, which must not cost a sixth instance.
export function instancesFor(demand: number, capacity: number): number {
  return Math.max(0, Math.ceil(demand / capacity - ROUNDING_NOISE));
}

/** Rounds demand up to two decimals, so that a reason never says that 100 needs six instances of 20. */
export function shownDemand(demand: number): number {
  return Math.max(0, Math.ceil(demand * 100 - 1e-6)) / 100;
}

/** Counts the instances that are each expected to be busy at least 1/headRoom of the time. */
export function instancesWorthRunning(spread: Spread, capacity: number, headRoom: number): number {
  const surely = Math.floor(demandAt(spread, 1 / headRoom) / capacity);
  const nextOnesLoad = expectedBetween(spread, surely * capacity, (surely + 1) * capacity);
  return nextOnesLoad * headRoom >= capacity ? surely + 1 : surely;
}
