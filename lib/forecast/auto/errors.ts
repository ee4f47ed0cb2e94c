import type { Spread } from '../../model/spread.ts';
import { smooth, zeros } from './numbers.ts';

// Steps of 0.04 around zero, growing by a fifth each towards -4 and 250. Demand cannot fall far; it can rise without end.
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

/** A value with a `share` under 1 counts for less, and makes the tally forget less. */
function addToHistogram(histogram: Histogram, value: number, share: number, forget: number): Histogram {
  const kept = 1 - forget * share;
  const edge = gridPosition(value) + 0.5;
  const above = histogram.above.slice();
  for (let i = 0; i < above.length; i++) {
    above[i] = (above[i] as number) * kept + share * Math.min(Math.max(edge - i, 0), 1);
  }
  return { above, weight: histogram.weight * kept + share };
}

/** `guess` stands in for what the tally has not seen, with the weight of `samples`. */
function chanceAbove({ above, weight }: Histogram, value: number, guess: number, samples: number): number {
  const position = gridPosition(value);
  const i = Math.floor(position);
  const [low, high] = [i < 0 ? weight : (above[i] ?? 0), i < -1 ? weight : (above[i + 1] ?? 0)];
  return (low + (high - low) * (position - i) + samples * guess) / (weight + samples);
}

const RATES = { quick: 0.2, slow: 0.02 };
// Keeps the scale off zero. The square root of a Poisson count errs by 0.4.
const MIN_SCALE = 0.15;
const FORGET = { scaled: 0.0005, byLevel: 0.01 };
// Each level is 1.3 times the last in root, which is 1.6 times in demand.
const LEVELS_PER_LOG = 4;
// In samples: the weight of the broader estimate behind each narrower one.
const PRIOR = { bell: 3, scaled: 6 };
const SCALED_SHARE = 0.2;

// Errors show how wrong a forecast is one time in a hundred, and no further: beyond that they only recall the last
// spike, which would be paid for long after it and never before.
const RAREST_SEEN = 0.01;
// In roots. Just after a jump, errors of its size would otherwise promise another on top of it.
const OVER_PEAK = { times: 1.1, plus: 0.5 };
const THIN_TAIL = 1 / 8;
// So spikes from nowhere get a fixed law. One of k times the recent demand has this chance, divided by k.
const SPIKE_CHANCE = 0.015;

const CHANCES = [
  ...[0.99, 0.9, 0.75, 0.6, 0.5, 0.4, 0.3, 0.22, 0.16, 0.12, 0.09, 0.065, 0.045, 0.03, 0.02, 0.014, RAREST_SEEN],
  ...[0.007, 0.005, 0.0035, 0.0025, 0.0017, 0.0012, 0.0008, 0.0005, 0.0003, 0.0002, 0.0001],
];

/** How far forecasts of the square root of demand have been off. */
export interface Errors {
  count: number;
  /** Mean sizes, lately and for long. */
  quick: number;
  slow: number;
  /** Each in units of the scale at its time. */
  scaled: Histogram;
  /** As they were, by the level of the forecast, since demand often errs one way when low and another when high. */
  byLevel: Record<string, Histogram>;
}

/** What a forecast of one interval rests on. */
export interface RootForecast {
  root: number;
  /** The last interval had no demand at all. */
  idle: boolean;
}

export function noErrors(): Errors {
  return { count: 0, quick: 1, slow: 1, scaled: EMPTY_HISTOGRAM, byLevel: {} };
}

/** The size of error to expect now. */
export function scaleOf({ quick, slow }: Errors): number {
  return (quick + slow) / 2 + MIN_SCALE;
}

export function usualError({ slow }: Errors): number {
  return slow + MIN_SCALE;
}

/** The two levels around a forecast, each with its share. */
function levelsOf({ root, idle }: RootForecast): [key: string, share: number][] {
  const position = LEVELS_PER_LOG * Math.log(root + 0.5);
  const below = Math.floor(position);
  const kind = idle ? 'idle' : 'busy';
  return [
    [`${kind}${below}`, 1 - (position - below)],
    [`${kind}${below + 1}`, position - below],
  ];
}

export function addError(errors: Errors, forecast: RootForecast, error: number): Errors {
  const count = errors.count + 1;
  const byLevel = { ...errors.byLevel };
  for (const [key, share] of levelsOf(forecast)) {
    byLevel[key] = addToHistogram(byLevel[key] ?? EMPTY_HISTOGRAM, error, share, FORGET.byLevel);
  }
  return {
    count,
    quick: smooth(errors.quick, Math.abs(error), RATES.quick, count),
    slow: smooth(errors.slow, Math.abs(error), RATES.slow, count),
    scaled: addToHistogram(errors.scaled, error / scaleOf(errors), 1, FORGET.scaled),
    byLevel,
  };
}

/** A bell with heavy tails, for before there are errors to go by. */
function bellAbove(scaled: number): number {
  const base = 1 + 0.4 * scaled * scaled + 0.5 * Math.abs(scaled);
  const beyond = 0.5 / (base * Math.sqrt(Math.sqrt(base)));
  return scaled > 0 ? beyond : 1 - beyond;
}

/** The chance of an error above the `i`th of the grid. */
function chancesOf(errors: Errors, forecast: RootForecast): (i: number) => number {
  const scale = scaleOf(errors);
  const levels = levelsOf(forecast).map(([key, share]) => ({
    histogram: errors.byLevel[key] ?? EMPTY_HISTOGRAM,
    share,
  }));
  const weight = levels.reduce((sum, { histogram, share }) => sum + share * histogram.weight, PRIOR.scaled);
  return (i) => {
    const error = (GRID[i] as number) / scale;
    const scaled = chanceAbove(errors.scaled, error, bellAbove(error), PRIOR.bell);
    let above = PRIOR.scaled * scaled;
    for (const { histogram, share } of levels) above += share * (histogram.above[i] as number);
    return SCALED_SHARE * scaled + ((1 - SCALED_SHARE) * above) / weight;
  };
}

interface SpreadInput {
  /** How much larger errors are at the horizon than one step ahead. */
  widening: number;
  /** The demand that spikes multiply. */
  recent: number;
  /** The highest root seen. */
  peak: number;
}

export function spreadOf(errors: Errors, forecast: RootForecast, { widening, recent, peak }: SpreadInput): Spread {
  const highest = Math.max(peak, forecast.root) * OVER_PEAK.times + OVER_PEAK.plus;
  const chanceAt = chancesOf(errors, forecast);
  let [i, before, after] = [0, 1, chanceAt(0)];
  let seen = 0;
  const demands = CHANCES.map((chance) => {
    if (chance >= RAREST_SEEN) {
      while (after > chance && i < GRID.length - 1) [before, after] = [after, chanceAt(++i)];
      const [low, high] = [GRID[Math.max(i - 1, 0)] as number, GRID[i] as number];
      const error = after > chance ? high : low + ((high - low) * (before - chance)) / (before - after);
      seen = Math.min(Math.max(forecast.root + widening * error, 0), highest) ** 2;
    }
    const usual = chance < RAREST_SEEN ? seen * (RAREST_SEEN / chance) ** THIN_TAIL : seen;
    return chance < SPIKE_CHANCE ? Math.max(usual, (recent * SPIKE_CHANCE) / chance) : usual;
  });
  return { demands, chances: CHANCES.slice() };
}
