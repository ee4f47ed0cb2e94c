import type { PolicyName, Run, Score } from '../result.ts';

/** The unserved share at which policies are compared. */
export const COMPARED_AT = 0.01;

/** The scores that no other setting of the policy beats on both counts, cheapest first. */
export function frontierOf(sweep: Run[], policy: PolicyName): Score[] {
  const scores = sweep.filter((run) => run.policy === policy).map((run) => run.score);
  const frontier: Score[] = [];
  for (const score of scores.sort((a, b) => a.cost - b.cost || a.unserved - b.unserved)) {
    if (score.unserved < (frontier.at(-1)?.unserved ?? Infinity)) frontier.push(score);
  }
  return frontier;
}

/** Undefined if the frontier never gets that low. */
export function costAt(frontier: Score[], unserved: number): number | undefined {
  const index = frontier.findIndex((score) => score.unserved <= unserved);
  const [above, below] = [frontier[index - 1], frontier[index]];
  if (!above || !below) return below?.cost;
  return above.cost + ((below.cost - above.cost) * (above.unserved - unserved)) / (above.unserved - below.unserved);
}
