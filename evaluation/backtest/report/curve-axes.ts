import type { Score } from '../result.ts';
import { formatShare, formatShort } from './chart/format.ts';
import { logScale, type Scale, type Tick } from './chart/scale.ts';
import { logTicks } from './chart/ticks.ts';

export interface Axis {
  scale: Scale;
  ticks: Tick[];
}

const MIN_COST = 0.01;
const MIN_SHARE = 0.0001;
/** A log axis has no zero, so zero has a place of its own to the left of it. */
const ZERO_PLACE = 0.03;
const LOG_START = 0.17;

export function unservedAxis(scores: Score[]): Axis {
  const most = Math.min(1, 1.5 * Math.max(0.07, ...scores.map((score) => score.unserved)));
  const log = logScale(MIN_SHARE, most);
  const scale: Scale = (share) =>
    share < MIN_SHARE
      ? ZERO_PLACE + ((LOG_START - ZERO_PLACE) * share) / MIN_SHARE
      : LOG_START + (1 - LOG_START) * log(share);
  const shares = [0, MIN_SHARE, 0.001, 0.01, 0.1, 1].filter((share) => share <= most);
  return { scale, ticks: shares.map((share) => ({ place: scale(share), label: formatShare(share) })) };
}

/**
 * Serving the last request can cost a thousand times as much, so the axis ends soon after the costs that a choice
 * rests on. It is a log axis, so that a policy at 60 times does not flatten those near 1.
 */
export function costAxis(scores: Score[], telling: number[]): Axis {
  const costs = scores.map((score) => Math.max(MIN_COST, score.cost));
  const low = Math.max(MIN_COST, 0.85 * Math.min(1, ...telling), Math.min(1, ...costs)) / 1.05;
  const high = 1.1 * Math.min(1.2 * Math.max(1, ...telling), Math.max(1, ...costs));
  const log = logScale(low, high);
  const ticks = logTicks(low, high, (cost) => `${formatShort(cost)}×`);
  return { scale: (cost) => log(Math.max(MIN_COST, cost)), ticks };
}
