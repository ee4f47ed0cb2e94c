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

/** For the API. A preset is left to the orchestrator's clock, since the browser's may differ. */
export function rangeQuery(range: string | undefined): string {
  const span = fixedSpan(range);
  if (span) return `from=${span.from}&to=${span.to}`;
  const minutes = PRESET_MINUTES.get(range ?? '');
  return minutes ? `last=${minutes * 60}` : '';
}

/** A long range changes slowly, and costs more to ask for. */
export function refreshMs(range: string | undefined): number {
  const { from, to } = spanOf(range, 0);
  return Math.min(Math.max((to - from) / 900, 1500), 60_000);
}
