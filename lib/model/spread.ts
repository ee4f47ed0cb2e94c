/**
 * How far from its forecast demand may fall: at each demand, the chance that it is exceeded. Demands rise and chances
 * fall, in straight lines between the points. Below the first the chance is 1, and above the last it is 0.
 */
export interface Spread {
  demands: number[];
  chances: number[];
}

export function certainSpread(demand: number): Spread {
  return { demands: [demand], chances: [0] };
}

export function isCertain({ demands }: Spread): boolean {
  return demands.length === 1;
}

/** Returns the least demand that is exceeded with no more than this chance. */
export function demandAt({ demands, chances }: Spread, chance: number): number {
  let [low, high] = [0, chances.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (Number(chances[middle]) > chance) low = middle + 1;
    else high = middle;
  }
  if (low === 0 || low === chances.length) return Number(demands[Math.max(low - 1, 0)]);
  const share = (Number(chances[low - 1]) - chance) / (Number(chances[low - 1]) - Number(chances[low]));
  return Number(demands[low - 1]) + share * (Number(demands[low]) - Number(demands[low - 1]));
}

/** Returns how much of the demand between two levels can be expected to come. */
export function expectedBetween({ demands, chances }: Spread, from: number, to: number): number {
  let expected = Math.max(Math.min(Number(demands[0]), to) - from, 0);
  for (let i = 1; i < demands.length; i++) {
    const left = Number(demands[i - 1]);
    const right = Number(demands[i]);
    if (left >= to) break;
    if (right <= from || right === left) continue;
    const start = Math.max(left, from);
    const end = Math.min(right, to);
    const share = ((start + end) / 2 - left) / (right - left);
    expected += (end - start) * (Number(chances[i - 1]) * (1 - share) + Number(chances[i]) * share);
  }
  return expected;
}
