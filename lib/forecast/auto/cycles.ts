import { zeros } from './numbers.ts';

/** Enough for an hour of 30 s intervals, or a week of hours, in a trace with no times. */
export const LONGEST_CYCLE = 200;
// Shorter lags are forecasters in their own right.
const SHORTEST_CYCLE = 4;
const RATE = 0.003;
// A lag is a season once it is this much closer than the last three values are.
const CLOSER_BY = 1.1;
// Every multiple of a season fits as well as the season does.
const LONGER_MUST_GAIN = 0.001;
const LEAST_EXACT_RUN = 12;

/** How well the value at each lag, from 0, has matched. */
export interface Cycles {
  /** The mean distance between square roots. */
  distances: number[];
  /** How many in a row were equal. */
  runs: number[];
  /** The lag that is a season, or 0. */
  season: number;
  /** The lag at which demand has been repeating exactly, or 0. */
  exact: number;
}

export function noCycles(): Cycles {
  return { distances: zeros(LONGEST_CYCLE + 1), runs: zeros(LONGEST_CYCLE + 1), season: 0, exact: 0 };
}

/** `recent` are the values before this one, oldest first, and `seen` is how many there have been in all. */
export function extendCycles(cycles: Cycles, recent: readonly number[], seen: number, value: number): Cycles {
  const [distances, runs] = [cycles.distances.slice(), cycles.runs.slice()];
  const root = Math.sqrt(value);
  const longest = Math.min(LONGEST_CYCLE, recent.length);
  for (let lag = 1; lag <= longest; lag++) {
    const earlier = recent[recent.length - lag] as number;
    const before = distances[lag] as number;
    const rate = Math.max(RATE, 1 / Math.max(seen - lag + 1, 1));
    distances[lag] = before + rate * (Math.abs(root - Math.sqrt(earlier)) - before);
    runs[lag] = earlier === value ? (runs[lag] as number) + 1 : 0;
  }
  return {
    distances,
    runs,
    season: seasonIn(distances, Math.min(longest, seen / 2)),
    exact: exactLagIn(runs, longest),
  };
}

function seasonIn(distances: readonly number[], longest: number): number {
  let [season, least] = [0, Math.min(...distances.slice(1, SHORTEST_CYCLE)) / CLOSER_BY];
  for (let lag = SHORTEST_CYCLE; lag <= longest; lag++) {
    const distance = (distances[lag] as number) * (1 + lag * LONGER_MUST_GAIN);
    if (distance < least) [season, least] = [lag, distance];
  }
  return season;
}

/** Two whole cycles must have repeated. A flat stretch repeats at every lag, and promises nothing. */
function exactLagIn(runs: readonly number[], longest: number): number {
  const flatFor = Number(runs[1]);
  let [exact, longestRun] = [0, LEAST_EXACT_RUN - 1];
  for (let lag = 2; lag <= longest; lag++) {
    const run = runs[lag] as number;
    if (run > longestRun && run >= 2 * lag && flatFor < lag - 1) [exact, longestRun] = [lag, run];
  }
  return exact;
}
