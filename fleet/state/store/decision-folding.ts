import type { Decision } from '../../../lib/model/decision.ts';

/** The newest decisions of a service are stored one by one, and this many older ones are folded at a time. */
export const UNFOLDED_DECISIONS = 120;
export const LONGEST_FOLD_MS = 3_600_000;

/** Two decisions are alike if they differ only in the figures of their reasons, which the samples hold anyway. */
function likenessOf({ after, reason, core, builds }: Decision): string {
  return JSON.stringify([after, reason?.replace(/(?<![\w-])\d[\d.,]*/g, '#'), core, builds]);
}

/**
 * Returns what to store in place of each decision, or undefined where nothing is. Between two changes of the count,
 * the last of several like decisions stands for them all, and says how many they were and when the first was taken.
 */
export function foldDecisions(decisions: readonly Decision[]): (Decision | undefined)[] {
  const folded: (Decision | undefined)[] = [...decisions];
  const lastAt = new Map<string, number>();
  for (const [at, decision] of decisions.entries()) {
    if (decision.before !== decision.after) {
      lastAt.clear();
      continue;
    }
    const likeness = likenessOf(decision);
    const earlierAt = lastAt.get(likeness) ?? -1;
    const earlier = folded[earlierAt];
    lastAt.set(likeness, at);
    if (!earlier) continue;
    const { since = earlier.time, repeats = 0 } = earlier;
    if (decision.time < earlier.time || decision.time - since > LONGEST_FOLD_MS) continue;
    folded[earlierAt] = undefined;
    folded[at] = { ...decision, since, repeats: repeats + 1 };
  }
  return folded;
}
