import type { Problem } from '../../../lib/model/problem.ts';
import type { Finding } from './findings.ts';

interface Tracked {
  problem: Problem;
  /** In monotonic time. */
  foundAt: number;
  /** Set once it has outlasted its grace, and from then on. */
  isListed: boolean;
}

/** By ID, all that was found at the last review. */
export type Tracking = ReadonlyMap<string, Tracked>;

/** Carries each finding's beginning over from the last review. `now` dates it, and `monotonic` times its grace. */
export function track(last: Tracking, findings: Iterable<Finding>, now: number, monotonic: number): Tracking {
  const next = new Map<string, Tracked>();
  for (const { graceMs = 0, ...found } of findings) {
    const known = last.get(found.id);
    const foundAt = known?.foundAt ?? monotonic;
    const isListed = known?.isListed === true || monotonic - foundAt >= graceMs;
    next.set(found.id, { problem: { ...found, since: known?.problem.since ?? now }, foundAt, isListed });
  }
  return next;
}

export function worstFirst(problems: readonly Problem[]): Problem[] {
  return problems.toSorted((a, b) => Number(b.severity === 'danger') - Number(a.severity === 'danger'));
}

export function listed(tracking: Tracking): Problem[] {
  return worstFirst([...tracking.values()].flatMap(({ problem, isListed }) => (isListed ? problem : [])));
}
