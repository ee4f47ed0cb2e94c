import { formatClock, formatDay } from './format.ts';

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

/** Returns round local times, as many as fit in `width` pixels. */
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

/** In Unix milliseconds. */
export interface Span {
  from: number;
  to: number;
}

export const PRESET_MINUTES: ReadonlyMap<string, number> = new Map([
  ['5 min', 5],
  ['15 min', 15],
  ['1 h', 60],
  ['6 h', 360],
  ['24 h', 1440],
  ['7 d', 10_080],
  ['30 d', 43_200],
]);
const FALLBACK_MINUTES = 15;

/** The choice `range` is a preset, or FROM-TO for a span that stands still. */
export function fixedSpan(range: string | undefined): Span | undefined {
  const [, from, to] = /^(\d{1,14})-(\d{1,14})$/.exec(range ?? '') ?? [];
  return Number(from) < Number(to) ? { from: Number(from), to: Number(to) } : undefined;
}

export function rangeOf({ from, to }: Span): string {
  return `${Math.floor(from)}-${Math.ceil(to)}`;
}

export function spanOf(range: string | undefined, now: number): Span {
  return fixedSpan(range) ?? { from: now - (PRESET_MINUTES.get(range ?? '') ?? FALLBACK_MINUTES) * 60_000, to: now };
}

/**
 * Returns the API's query for a range. A preset is left to the orchestrator's clock, since the browser's may differ.
 */
export function rangeQuery(range: string | undefined): string {
  const span = fixedSpan(range);
  if (span) return `from=${span.from}&to=${span.to}`;
  const minutes = PRESET_MINUTES.get(range ?? '');
  return minutes ? `last=${minutes * 60}` : '';
}

/** Returns how often to poll. A long range changes slowly, and costs more to ask for. */
export function refreshMs(range: string | undefined): number {
  const { from, to } = spanOf(range, 0);
  return Math.min(Math.max((to - from) / 900, 1500), 60_000);
}
