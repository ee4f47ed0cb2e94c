import type { Spread } from '../../model/spread.ts';
import { smooth, zeros } from './numbers.ts';

// Steps of 0.04 around zero grow by a fifth each towards -4 and 250, because demand can rise further than it falls.
const SHAPE = { points: 64, zeroAt: 20, unit: 0.25, growth: 7.6 / 43 };

const GRID: readonly number[] = zeros(SHAPE.points).map(
  (_, i) => SHAPE.unit * Math.sinh((i - SHAPE.zeroAt) * SHAPE.growth),
);

function gridPosition(value: number): number {
  return SHAPE.zeroAt + Math.asinh(value / SHAPE.unit) / SHAPE.growth;
}

/** A distribution of fixed size that forgets: how much of its weight lies above each point of the grid. */
interface Histogram {
  above: number[];
  weight: number;
}

const EMPTY_HISTOGRAM: Histogram = { above: zeros(SHAPE.points), weight: 0 };

function copyHistogram({ above, weight }: Histogram): Histogram {
  return { above: above.slice(), weight };
}

/** A value with a `share` under 1 counts for less, and makes the histogram forget less. */
function addToHistogram(histogram: Histogram, value: number, share: number, forget: number): void {
  const kept = 1 - forget * share;
  const edge = gridPosition(value) + 0.5;
  const { above } = histogram;
  for (let i = 0; i < above.length; i++) {
    const part = edge - i;
    above[i] = (above[i] as number) * kept + (part >= 1 ? share : part > 0 ? share * part : 0);
  }
  histogram.weight = histogram.weight * kept + share;
}

/** Returns the chance of exceeding `value`. `guess` is a prior, which weighs as much as that many `samples`. */
function chanceAbove({ above, weight }: Histogram, value: number, guess: number, samples: number): number {
  const position = gridPosition(value);
  const i = Math.floor(position);
  const low = i < 0 ? weight : (above[i] ?? 0);
  const high = i < -1 ? weight : (above[i + 1] ?? 0);
  return (low + (high - low) * (position - i) + samples * guess) / (weight + samples);
}

const RATES = { quick: 0.2, slow: 0.02 };
// Keeps the scale off zero. The square root of a Poisson count errs by 0.4.
const MIN_SCALE = 0.15;
const FORGET = { scaled: 0.0005, byLevel: 0.01 };
// Each level's square root is 1.3 times the last one's, which is 1.6 times in demand.
const LEVELS_PER_LOG = 4;
// The weight, in samples, of the broader estimate that is the prior for each narrower one.
const PRIOR = { bell: 3, scaled: 6 };
const SCALED_SHARE = 0.2;

// Past errors are trusted down to a chance of 1%. Rarer ones only reflect the last spike, and would buy capacity long
// after that spike but never before the next.
const RAREST_SEEN = 0.01;
// Caps the spread, in square roots. Just after a jump, errors of its size would otherwise predict another on top.
const OVER_PEAK = { times: 1.1, plus: 0.5 };
const THIN_TAIL = 1 / 8;
// Unannounced spikes follow a fixed law: one of k times the recent demand has this chance divided by k.
const SPIKE_CHANCE = 0.015;

const CHANCES = [
  ...[0.99, 0.9, 0.75, 0.6, 0.5, 0.4, 0.3, 0.22, 0.16, 0.12, 0.09, 0.065, 0.045, 0.03, 0.02, 0.014, RAREST_SEEN],
  ...[0.007, 0.005, 0.0035, 0.0025, 0.0017, 0.0012, 0.0008, 0.0005, 0.0003, 0.0002, 0.0001],
];

/** How far forecasts of the square root of demand have been off. */
export interface Errors {
  count: number;
  /** The mean absolute error, as a fast and as a slow moving average. */
  quick: number;
  slow: number;
  /** The errors, each divided by the scale that was expected at its time. */
  scaled: Histogram;
  /** The raw errors by the level of the forecast, because demand often errs one way when low and another when high. */
  byLevel: Record<string, Histogram>;
}

/** A forecast of the square root of one interval's demand. */
export interface RootForecast {
  root: number;
  /** The last interval had no demand at all. */
  idle: boolean;
}

export function noErrors(): Errors {
  return { count: 0, quick: 1, slow: 1, scaled: EMPTY_HISTOGRAM, byLevel: {} };
}

/** Returns the size of error to expect now. */
export function scaleOf({ quick, slow }: Errors): number {
  return (quick + slow) / 2 + MIN_SCALE;
}

export function usualError({ slow }: Errors): number {
  return slow + MIN_SCALE;
}

type Level = [key: string, share: number];

/** A key that is put together anew must be hashed anew, which took a tenth of the time of learning. */
const LEVEL_KEYS = { idle: new Map<number, string>(), busy: new Map<number, string>() };

function keyOf(kind: keyof typeof LEVEL_KEYS, level: number): string {
  const keys = LEVEL_KEYS[kind];
  if (!keys.has(level)) keys.set(level, `${kind}${level}`);
  return keys.get(level) as string;
}

/** Returns the two levels on either side of a forecast, each with its interpolation weight. */
function levelsOf({ root, idle }: RootForecast): [Level, Level] {
  const position = LEVELS_PER_LOG * Math.log(root + 0.5);
  const below = Math.floor(position);
  const kind = idle ? 'idle' : 'busy';
  return [
    [keyOf(kind, below), 1 - (position - below)],
    [keyOf(kind, below + 1), position - below],
  ];
}

/** The copy shares the histograms by level, of which there are many, until `addError` changes one. */
export function copyErrors(errors: Errors): Errors {
  return { ...errors, scaled: copyHistogram(errors.scaled), byLevel: { ...errors.byLevel } };
}

/** Changes `errors`, which is a copy of `original`. */
export function addError(errors: Errors, original: Errors, forecast: RootForecast, error: number): void {
  const { byLevel } = errors;
  for (const [key, share] of levelsOf(forecast)) {
    let histogram = byLevel[key];
    if (!histogram || histogram === original.byLevel[key]) {
      histogram = copyHistogram(histogram ?? EMPTY_HISTOGRAM);
      byLevel[key] = histogram;
    }
    addToHistogram(histogram, error, share, FORGET.byLevel);
  }
  addToHistogram(errors.scaled, error / scaleOf(errors), 1, FORGET.scaled);
  errors.count++;
  errors.quick = smooth(errors.quick, Math.abs(error), RATES.quick, errors.count);
  errors.slow = smooth(errors.slow, Math.abs(error), RATES.slow, errors.count);
}

/** The upper tail of a heavy-tailed bell curve, which is the prior before any errors are known. */
function priorChanceAbove(scaled: number): number {
  const base = 1 + 0.4 * scaled * scaled + 0.5 * Math.abs(scaled);
  const beyond = 0.5 / (base * Math.sqrt(Math.sqrt(base)));
  return scaled > 0 ? beyond : 1 - beyond;
}

/** Returns a function that gives the chance of an error above the grid's `i`th point. */
function chancesOf(errors: Errors, forecast: RootForecast): (i: number) => number {
  const scale = scaleOf(errors);
  const [[lowKey, lowShare], [highKey, highShare]] = levelsOf(forecast);
  const { [lowKey]: low = EMPTY_HISTOGRAM, [highKey]: high = EMPTY_HISTOGRAM } = errors.byLevel;
  const weight = PRIOR.scaled + lowShare * low.weight + highShare * high.weight;
  return (i) => {
    const error = (GRID[i] as number) / scale;
    const scaled = chanceAbove(errors.scaled, error, priorChanceAbove(error), PRIOR.bell);
    const above = PRIOR.scaled * scaled + lowShare * (low.above[i] as number) + highShare * (high.above[i] as number);
    return SCALED_SHARE * scaled + ((1 - SCALED_SHARE) * above) / weight;
  };
}

interface SpreadInput {
  /** How much larger errors are at the horizon than one step ahead. */
  widening: number;
  /** The demand that spikes multiply. */
  recent: number;
  /** The square root of the highest demand seen. */
  peak: number;
}

export function spreadOf(errors: Errors, forecast: RootForecast, { widening, recent, peak }: SpreadInput): Spread {
  const highest = Math.max(peak, forecast.root) * OVER_PEAK.times + OVER_PEAK.plus;
  const chanceAt = chancesOf(errors, forecast);
  const demands = CHANCES.slice();
  let [i, before, after] = [0, 1, chanceAt(0)];
  let seen = 0;
  // A callback would put each of these numbers on the heap, and this runs for every service in every round.
  for (let at = 0; at < CHANCES.length; at++) {
    const chance = CHANCES[at] as number;
    if (chance >= RAREST_SEEN) {
      while (after > chance && i < GRID.length - 1) {
        before = after;
        after = chanceAt(++i);
      }
      const low = GRID[Math.max(i - 1, 0)] as number;
      const high = GRID[i] as number;
      const error = after > chance ? high : low + ((high - low) * (before - chance)) / (before - after);
      seen = Math.min(Math.max(forecast.root + widening * error, 0), highest) ** 2;
    }
    const usual = chance < RAREST_SEEN ? seen * (RAREST_SEEN / chance) ** THIN_TAIL : seen;
    demands[at] = chance < SPIKE_CHANCE ? Math.max(usual, (recent * SPIKE_CHANCE) / chance) : usual;
  }
  return { demands, chances: CHANCES.slice() };
}
