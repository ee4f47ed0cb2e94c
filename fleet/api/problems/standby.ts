import type { Problem } from '../../../lib/model/problem.ts';
import { worstFirst } from './track.ts';

/** The kinds that can be wrong with one orchestrator alone. */
const LOCAL_KINDS: readonly Problem['kind'][] = ['flows-stopped', 'no-name-server', 'disk-full', 'orchestrator'];

const isLocal = ({ kind, host }: Problem): boolean => LOCAL_KINDS.includes(kind) && host === undefined;

/** A standby's list: its leader's, and what is wrong with the standby itself. */
export function withLeaders(own: readonly Problem[], leaders: readonly Problem[], leader: string): Problem[] {
  const isShared = (problem: Problem, others: readonly Problem[]): boolean =>
    others.some(({ text }) => text === problem.text);
  const there = leaders.map((problem) =>
    isLocal(problem) && !isShared(problem, own) ? { ...problem, text: `On ${leader}: ${problem.text}` } : problem,
  );
  const here = own
    .filter((problem) => isLocal(problem) && !isShared(problem, leaders))
    .map((problem) => ({ ...problem, id: `standby/${problem.id}`, text: `On this standby: ${problem.text}` }));
  return worstFirst([...there, ...here]);
}

/** A standby's list while its leader does not answer, which `text` says. */
export function withoutLeader(own: Problem[], text: string | undefined, now: number): Problem[] {
  return text ? [{ id: 'no-leader', kind: 'no-leader', severity: 'danger', text, since: now }, ...own] : own;
}
