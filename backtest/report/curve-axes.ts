import type { Score } from '../result.ts';
import { formatShare } from './chart/format.ts';
import { linearScale, logScale, quantile, type Scale, type Tick } from './chart/scale.ts';
import { roundStep, ticksEvery } from './chart/ticks.ts';

export interface Axis {
  scale: Scale;
  ticks: Tick[];
}

const LEAST_SHARE = 0.0001;
/** A log axis has no zero, so zero has a place of its own to the left of it. */
const ZERO_PLACE = 0.03;
const LOG_START = 0.17;

export function unservedAxis(scores: Score[]): Axis {
  const most = Math.min(1, 1.5 * Math.max(0.07, ...scores.map((score) => score.unserved)));
  const log = logScale(LEAST_SHARE, most);
  const scale: Scale = (share) =>
    share < LEAST_SHARE
      ? ZERO_PLACE + ((LOG_START - ZERO_PLACE) * share) / LEAST_SHARE
      : LOG_START + (1 - LOG_START) * log(share);
  const shares = [0, LEAST_SHARE, 0.001, 0.01, 0.1, 1].filter((share) => share <= most);
  return { scale, ticks: shares.map((share) => ({ place: scale(share), label: formatShare(share) })) };
}

/** Serving the last request can cost fifty times as much, so the axis follows the costs that a choice rests on. */
export function costAxis(scores: Score[], telling: number[]): Axis {
  const costs = scores.map((score) => score.cost);
  const reach = Math.min(1.3 * Math.max(1, ...telling), 3 * Math.max(1, quantile(telling, 0.5)));
  const least = Math.min(1, ...costs);
  const most = 1.05 * Math.min(reach, Math.max(1, ...costs));
  const step = roundStep(most - least, 8);
  const [low, high] = [Math.max(0, least - step / 3), Math.ceil(most / step) * step];
  return {
    scale: linearScale(low, high),
    ticks: ticksEvery(step, low, high, (cost) => `${Number(cost.toFixed(3))}×`),
  };
}
