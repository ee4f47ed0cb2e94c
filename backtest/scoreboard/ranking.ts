export const RANK_ORDERS = ['goal', 'error'] as const;
export type RankOrder = (typeof RANK_ORDERS)[number];

export interface Standing {
  predictor: string;
  /** The sum of absolute errors, as a share of the demand. */
  error: number;
  /** The share of demand above capacity. Null, like `instanceHours`, when the capacity is not known. */
  unserved: number | null;
  instanceHours: number | null;
  /** Intervals for which it gave no usable forecast. */
  missed: number;
  silent: boolean;
}

// The optimizer steers towards its goal from both sides, so 1.05% against a goal of 1% must not lose to waste.
const GOAL_TOLERANCE = 1.3;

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
