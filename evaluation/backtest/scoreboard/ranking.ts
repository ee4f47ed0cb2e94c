import { RANK_ORDERS, type Standing } from '../../../lib/model/comparison.ts';
import { GOAL_TOLERANCE } from '../../../lib/model/comparison-limits.ts';

export { RANK_ORDERS, type Standing };
export type RankOrder = (typeof RANK_ORDERS)[number];

/** Best first. By goal, those that meet it go by instance time, and the rest by what they leave unserved. */
export function rank(standings: Standing[], intervals: number, order: RankOrder, goal: number): Standing[] {
  const keysOf = ({ error, unserved, instanceHours, missed, silent }: Standing): number[] => {
    // Its figures are mostly those of the demand that stood in for it.
    const isAbsent = Number(silent || missed > intervals / 2);
    if (order === 'error' || unserved === null || instanceHours === null) return [isAbsent, error];
    return [isAbsent, Math.max(unserved, goal * GOAL_TOLERANCE), instanceHours, unserved, error];
  };
  return standings.toSorted((a, b) => {
    const theirs = keysOf(b);
    const differences = keysOf(a).map((key, i) => key - Number(theirs[i]));
    return differences.find(Boolean) ?? a.predictor.localeCompare(b.predictor);
  });
}
