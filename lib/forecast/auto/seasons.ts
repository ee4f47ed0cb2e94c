import { smooth, zeros } from './numbers.ts';

/** A season of the clock, cut into at most `slots` parts. */
interface ClockSeason {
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

/** Returns where the middle of the interval lies in the season, in slots. */
function positionOf({ periodMs }: ClockSeason, slots: number, { start, length }: LocalInterval): number {
  const phase = ((start + length / 2) / periodMs) % 1;
  return (phase < 0 ? phase + 1 : phase) * slots;
}

/** Returns the usual value at a time of the season, or undefined if that time has not been seen yet. */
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

/** Enough for an hour of 30 s intervals, or a week of hours, in a trace with no times. */
export const LONGEST_CYCLE = 200;
// Shorter lags are forecasters in their own right.
const SHORTEST_CYCLE = 4;
const RATE = 0.003;
// A lag is a season once it matches this many times better than any of the last three values does.
const CLOSER_BY = 1.1;
// A penalty on longer lags, because every multiple of a season fits as well as the season does.
const LONGER_MUST_GAIN = 0.001;
const MIN_EXACT_RUN = 12;

/** How well demand has matched the value at each lag. The arrays are indexed by lag. */
export interface Cycles {
  /** The mean distance between square roots. */
  distances: number[];
  /** How many values in a row were equal to the one at the lag. */
  runs: number[];
  /** The lag that is a season, or 0. */
  season: number;
  /** The lag at which demand has been repeating exactly, or 0. */
  exact: number;
}

export function noCycles(): Cycles {
  return { distances: zeros(LONGEST_CYCLE + 1), runs: zeros(LONGEST_CYCLE + 1), season: 0, exact: 0 };
}

export function copyCycles(cycles: Cycles): Cycles {
  return { ...cycles, distances: cycles.distances.slice(), runs: cycles.runs.slice() };
}

/** Changes `cycles`. `recent` are the values before this one, oldest first, and `seen` is how many there have been. */
export function extendCycles(cycles: Cycles, recent: readonly number[], seen: number, value: number): void {
  const { distances, runs } = cycles;
  const root = Math.sqrt(value);
  const longest = Math.min(LONGEST_CYCLE, recent.length);
  const isSettled = (seen - longest) * RATE > 1;
  let longestRun = 0;
  for (let lag = 1; lag <= longest; lag++) {
    const earlier = recent[recent.length - lag] as number;
    const before = distances[lag] as number;
    const rate = isSettled ? RATE : Math.max(RATE, 1 / Math.max(seen - lag + 1, 1));
    distances[lag] = before + rate * (Math.abs(root - Math.sqrt(earlier)) - before);
    const run = ((runs[lag] as number) + 1) * Number(earlier === value);
    runs[lag] = run;
    if (run > longestRun) longestRun = run;
  }
  cycles.season = seasonIn(distances, Math.floor(Math.min(longest, seen / 2)));
  cycles.exact = longestRun < MIN_EXACT_RUN ? 0 : exactLagIn(runs, longest);
}

function seasonIn(distances: readonly number[], longest: number): number {
  let season = 0;
  let least = Infinity;
  for (let lag = 1; lag < SHORTEST_CYCLE; lag++) least = Math.min(least, (distances[lag] as number) / CLOSER_BY);
  for (let lag = SHORTEST_CYCLE; lag <= longest; lag++) {
    const distance = (distances[lag] as number) * (1 + lag * LONGER_MUST_GAIN);
    if (distance < least) {
      season = lag;
      least = distance;
    }
  }
  return season;
}

/** Two whole cycles must have repeated. A flat stretch does not count, because it repeats at every lag. */
function exactLagIn(runs: readonly number[], longest: number): number {
  const flatFor = Number(runs[1]);
  let [exact, longestRun] = [0, MIN_EXACT_RUN - 1];
  for (let lag = 2; lag <= longest; lag++) {
    const run = runs[lag] as number;
    if (run > longestRun && run >= 2 * lag && flatFor < lag - 1) [exact, longestRun] = [lag, run];
  }
  return exact;
}
