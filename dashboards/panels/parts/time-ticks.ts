import { formatClock, formatDay } from './format.ts';
import type { Span } from './span.ts';

const [SECOND, MINUTE, HOUR, DAY] = [1000, 60_000, 3_600_000, 86_400_000];
const STEPS = [
  ...[1, 2, 5, 10, 15, 30].flatMap((count) => [count * SECOND, count * MINUTE]),
  ...[1, 2, 3, 6, 12].map((count) => count * HOUR),
  ...[1, 2, 7, 14, 28, 112].map((count) => count * DAY),
].sort((a, b) => a - b);
const PIXELS_PER_TICK = 90;

function zoneOffset(time: number): number {
  return new Date(time).getTimezoneOffset() * MINUTE;
}

/** Round local times, as many as fit in `width` pixels. */
export function timeTicks({ from, to }: Span, width: number): number[] {
  const least = ((to - from) * PIXELS_PER_TICK) / Math.max(width, PIXELS_PER_TICK);
  const step = STEPS.find((candidate) => candidate >= least) ?? least;
  const offset = zoneOffset(from);
  const ticks: number[] = [];
  for (let tick = Math.ceil((from - offset) / step) * step + offset; tick <= to; tick += step) {
    // Long steps keep to the local clock when daylight saving begins or ends.
    ticks.push(step > HOUR ? tick - offset + zoneOffset(tick) : tick);
  }
  return ticks.filter((tick) => tick >= from && tick <= to);
}

export function tickLabel(tick: number, ticks: readonly number[]): string {
  if (ticks.some((other) => other % MINUTE !== 0)) return formatClock(tick);
  return (tick - zoneOffset(tick)) % DAY === 0 ? formatDay(tick) : formatClock(tick).slice(0, -3);
}
