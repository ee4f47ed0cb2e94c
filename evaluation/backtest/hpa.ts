import { instancesFor } from '../../lib/optimizer/sizing.ts';
import type { SimulatedFleet } from './simulation.ts';

// The documented defaults of Kubernetes' HorizontalPodAutoscaler. The controller keeps them only for one that has a
// `behavior`, even an empty one. With none, it goes on doubling towards the window's highest recommendation.
export const DEFAULT_TARGET = 0.8;
const TOLERANCE = 0.1;
const SCALE_DOWN_WINDOW_SECONDS = 300;
export const SYNC_SECONDS = 15;
const SCALE_UP = { periodSeconds: 15, pods: 4, factor: 2 };

/** `target` is the utilisation that the autoscaler aims at. */
type HpaSettings = Pick<SimulatedFleet, 'capacity' | 'interval' | 'max'> & { target: number; min?: number };
/** Takes an interval's demand, the count, the time in seconds and how many are ready, and returns the next count. */
type Hpa = (demand: number, current: number, now: number, ready?: number) => number;

export function createHpa({ target, capacity, interval, min = 1, max }: HpaSettings): Hpa {
  // The recommendations in the scale-down window that no later one has reached, so the first is the highest.
  const peaks: { count: number; time: number }[] = [];
  const periods = Math.max(Math.floor(interval / SCALE_UP.periodSeconds), 1);
  const growths: { from: number; time: number }[] = [];

  /** Growth is limited per period, from the count at that period's start. */
  function mostFrom(current: number, wanted: number, now: number): number {
    while (growths[0] && now - growths[0].time >= SCALE_UP.periodSeconds) growths.shift();
    let most = growths[0]?.from ?? current;
    for (let i = 0; i < periods && most < wanted; i++) most = Math.max(most + SCALE_UP.pods, most * SCALE_UP.factor);
    return Math.max(most, current);
  }

  return (demand, current, now, ready = current) => {
    // Only ready Pods are measured. If they are over the target, those still starting count as idle, and may suffice.
    const isOver = demand > ready * capacity * target;
    const excess = demand / ((isOver ? current : ready) * capacity * target) - 1;
    const isClose = (isOver ? excess : -excess) <= TOLERANCE;
    const wanted = isClose ? current : Math.min(Math.max(instancesFor(demand, capacity * target), min), max);
    while ((peaks.at(-1)?.count ?? Infinity) <= wanted) peaks.pop();
    while (peaks[0] && now - peaks[0].time >= SCALE_DOWN_WINDOW_SECONDS) peaks.shift();
    peaks.push({ count: wanted, time: now });
    if (wanted <= current) return Math.min(current, peaks[0]?.count ?? wanted);
    const count = Math.min(wanted, mostFrom(current, wanted, now));
    if (count > current) growths.push({ from: current, time: now });
    return count;
  };
}
