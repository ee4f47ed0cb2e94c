import { smooth, zeros } from './numbers.ts';

/** A season of the clock, cut into at most `slots` parts. */
export interface ClockSeason {
  name: string;
  periodMs: number;
  slots: number;
  /** The weight of each new period. */
  rate: number;
}

export const CLOCK_SEASONS: readonly ClockSeason[] = [
  { name: 'daily', periodMs: 86_400_000, slots: 48, rate: 0.25 },
  { name: 'weekly', periodMs: 604_800_000, slots: 336, rate: 0.35 },
];

/** An interval by the local clock, in milliseconds. */
export interface LocalInterval {
  start: number;
  length: number;
}

/** The usual value in each slot of a season. */
export interface Profile {
  means: number[];
  /** How many periods each slot has seen. */
  visits: number[];
  /** The slot that is being filled. It joins `means` when it ends, so that no value is forecast from itself. */
  open: { slot: number; sum: number; count: number };
}

export function emptyProfile(): Profile {
  return { means: [], visits: [], open: { slot: 0, sum: 0, count: 0 } };
}

/** Where the middle of the interval lies in the season, in slots. */
function positionOf({ periodMs }: ClockSeason, slots: number, { start, length }: LocalInterval): number {
  const phase = ((start + length / 2) / periodMs) % 1;
  return (phase < 0 ? phase + 1 : phase) * slots;
}

/** Undefined at a time of the season that has not been seen. */
export function usualAt({ means, visits }: Profile, season: ClockSeason, at: LocalInterval): number | undefined {
  const slots = means.length;
  if (slots === 0) return undefined;
  const position = positionOf(season, slots, at) - 0.5 + slots;
  const [before, after] = [Math.floor(position) % slots, Math.ceil(position) % slots];
  const nearest = Math.round(position) % slots;
  if (!visits[before] || !visits[after]) return visits[nearest] ? means[nearest] : undefined;
  return Number(means[before]) + (position % 1) * (Number(means[after]) - Number(means[before]));
}

export function extendProfile(profile: Profile, season: ClockSeason, at: LocalInterval, value: number): Profile {
  const slots = Math.max(Math.min(season.slots, Math.floor(season.periodMs / at.length)), 1);
  const slot = Math.floor(positionOf(season, slots, at)) % slots;
  const fresh = { slot, sum: value, count: 1 };
  if (profile.means.length !== slots) return { means: zeros(slots), visits: zeros(slots), open: fresh };
  const { means, visits, open } = profile;
  if (slot === open.slot && slots > 1)
    return { means, visits, open: { slot, sum: open.sum + value, count: open.count + 1 } };
  const seen = Number(visits[open.slot]) + 1;
  const mean = smooth(Number(means[open.slot]), open.sum / open.count, season.rate, seen);
  return { means: means.with(open.slot, mean), visits: visits.with(open.slot, seen), open: fresh };
}
