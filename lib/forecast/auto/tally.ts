import { zeros } from './numbers.ts';

// Steps of 0.04 around zero, growing by a fifth each towards -4 and 250. Demand cannot fall far; it can rise without end.
const SHAPE = { points: 64, zeroAt: 20, unit: 0.25, growth: 7.6 / 43 };

export const GRID: readonly number[] = zeros(SHAPE.points).map(
  (_, i) => SHAPE.unit * Math.sinh((i - SHAPE.zeroAt) * SHAPE.growth),
);

function positionOf(value: number): number {
  return SHAPE.zeroAt + Math.asinh(value / SHAPE.unit) / SHAPE.growth;
}

/** A distribution of fixed size that forgets: how much of its weight lies above each point of the grid. */
export interface Tally {
  above: number[];
  weight: number;
}

export const EMPTY_TALLY: Tally = { above: zeros(SHAPE.points), weight: 0 };

/** A value with a `share` under 1 counts for less, and makes the tally forget less. */
export function addTo(tally: Tally, value: number, share: number, forget: number): Tally {
  const kept = 1 - forget * share;
  const edge = positionOf(value) + 0.5;
  const above = tally.above.slice();
  for (let i = 0; i < above.length; i++) {
    above[i] = (above[i] as number) * kept + share * Math.min(Math.max(edge - i, 0), 1);
  }
  return { above, weight: tally.weight * kept + share };
}

/** `guess` stands in for what the tally has not seen, with the weight of `samples`. */
export function chanceAbove({ above, weight }: Tally, value: number, guess: number, samples: number): number {
  const position = positionOf(value);
  const i = Math.floor(position);
  const [low, high] = [i < 0 ? weight : (above[i] ?? 0), i < -1 ? weight : (above[i + 1] ?? 0)];
  return (low + (high - low) * (position - i) + samples * guess) / (weight + samples);
}
