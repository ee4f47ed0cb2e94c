import { linearScale, logScale, type Tick } from './scale.ts';

const SECOND = 1000;
const MINUTE = 60 * SECOND;
const HOUR = 60 * MINUTE;
const DAY = 24 * HOUR;
const TIME_STEPS = [
  ...[1, 2, 5, 10, 15, 30].flatMap((count) => [count * SECOND, count * MINUTE]),
  ...[1, 2, 3, 6, 12].map((count) => count * HOUR),
  ...[1, 2, 4, 7, 14, 28, 56, 91, 182].map((count) => count * DAY),
].sort((a, b) => a - b);

/** As many labels as fit across a phone. */
export const TICKS_ACROSS = 5;

/** The least of 1, 2, 5, 10, 20 and so on that crosses the span in so many steps. */
export function roundStep(span: number, steps: number): number {
  const least = (span || 1) / steps;
  const power = 10 ** Math.floor(Math.log10(least));
  return power * ([1, 2, 5].find((factor) => factor * power >= least) ?? 10);
}

export function ticksEvery(step: number, low: number, high: number, label: (value: number) => string): Tick[] {
  const scale = linearScale(low, high);
  // Division leaves 0.3 / 0.1 just short of 3.
  const first = Math.ceil(low / step - 1e-9);
  const length = Math.floor(high / step + 1e-9) - first + 1;
  return Array.from({ length }, (_, index) => (first + index) * step).map((value) => ({
    place: scale(value),
    label: label(value),
  }));
}

export function logTicks(low: number, high: number, label: (value: number) => string): Tick[] {
  const scale = logScale(low, high);
  const ratio = high / low;
  const values: number[] = [];
  if (ratio < 4) {
    const step = roundStep(high - low, 10);
    for (let index = Math.ceil(low / step); index * step <= high; index++) values.push(index * step);
  } else {
    const factors = ratio < 20 ? [1, 1.5, 2, 3, 5, 7] : ratio < 5000 ? [1, 2, 5] : [1];
    for (let power = Math.floor(Math.log10(low)); power <= Math.log10(high); power++) {
      values.push(...factors.map((factor) => factor * 10 ** power).filter((value) => value >= low && value <= high));
    }
  }
  return values.map((value) => ({ place: scale(value), label: label(value) }));
}

/** In UTC, so that a report is the same wherever it is made. */
export function timeTicks(start: number, end: number): Tick[] {
  const step =
    TIME_STEPS.find((candidate) => candidate * TICKS_ACROSS >= end - start) ??
    roundStep((end - start) / DAY, TICKS_ACROSS) * DAY;
  return ticksEvery(step, start, end, (time) => {
    const [, day, month, year, clock = ''] = new Date(time).toUTCString().split(' ');
    if (step > 56 * DAY) return `${month} ${year}`;
    if (time % DAY === 0) return `${Number(day)} ${month}`;
    return step < MINUTE ? clock : clock.slice(0, 5);
  });
}
