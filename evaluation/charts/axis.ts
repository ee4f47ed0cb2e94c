import { scaleLinear, scaleUtc } from 'd3-scale';
import { DAY_MS } from '../../lib/model/units.ts';
import { formatTick } from './format.ts';

/** Maps a value to its place on an axis: 0 at the left or bottom, 1 at the right or top. */
export type Scale = (value: number) => number;

export interface Tick {
  place: number;
  label: string;
}

export interface Axis {
  scale: Scale;
  ticks: Tick[];
}

/** As many labels as fit across a phone. */
const MAX_TICKS = 6;

export function axisOf(scale: Scale, values: number[], format = formatTick): Axis {
  return { scale, ticks: values.map((value) => ({ place: scale(value), label: format(value) })) };
}

/** Returns at most `max` round values. d3 takes its count as a hint, and may give twice as many. */
export function roundValues(scale: { ticks(count: number): (number | Date)[] }, max = MAX_TICKS): number[] {
  let count = max;
  while (count > 1 && scale.ticks(count).length > max) count--;
  return scale.ticks(count).map(Number);
}

/** Returns round values for a log axis. d3's own crowd the top of each decade, and leave none between 1 and 2. */
export function logValues(low: number, high: number): number[] {
  const ratio = high / low;
  if (ratio < 4) return roundValues(scaleLinear([low, high], [0, 1]), 11);
  const factors = ratio < 20 ? [1, 1.5, 2, 3, 5, 7] : ratio < 5000 ? [1, 2, 5] : [1];
  const values: number[] = [];
  for (let power = Math.floor(Math.log10(low)); power <= Math.log10(high); power++) {
    values.push(...factors.map((factor) => factor * 10 ** power));
  }
  return values.filter((value) => value >= low && value <= high);
}

/** Takes Unix milliseconds. */
export function timeAxis(start: number, end: number): Axis {
  const scale = scaleUtc([start, end], [0, 1]);
  const [round, dense] = [roundValues(scale), roundValues(scale, 3 * MAX_TICKS)];
  // d3's steps jump from two days to a week, for example, which can leave too few ticks.
  const thinned = dense.filter((_, index) => index % Math.ceil(dense.length / MAX_TICKS) === 0);
  const times = (round.length >= 3 ? round : thinned).filter((time) => time % 1000 === 0);
  const clock = times.some((time) => time % 60_000 !== 0) ? '%H:%M:%S' : '%H:%M';
  const date = end - start > 280 * DAY_MS ? '%b %Y' : '%-d %b';
  return axisOf(scale, times, (time) => scale.tickFormat(1, time % DAY_MS === 0 ? date : clock)(new Date(time)));
}
