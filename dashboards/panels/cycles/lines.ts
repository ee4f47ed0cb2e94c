import type { Action } from '../../../lib/model/action.ts';
import type { Timeline } from '../../../lib/model/timeline.ts';

/** Like actions share a line if they come within this time of the first. */
const TOGETHER_MS = 1000;

export type LoggedDecision = Timeline['decisions'][number];

/** Actions of one kind and one cause. */
export interface ActionGroup extends Pick<Action, 'time' | 'kind' | 'cause'> {
  actions: Action[];
}

export type Line = LoggedDecision | ActionGroup;

/** Returns the log's lines, oldest first. An action that carried out a decision at once shares that decision's line. */
export function linesOf({ decisions, actions }: Pick<Timeline, 'decisions' | 'actions'>): Line[] {
  const decided = new Set<number | undefined>(decisions.map(({ time }) => time));
  const groups: ActionGroup[] = [];
  const latest = new Map<string, ActionGroup>();
  const lastOfInstance = new Map<string, number>();
  for (const action of actions.filter(({ decision }) => !decided.has(decision))) {
    const { time, id, kind, cause } = action;
    const like = latest.get(`${kind} ${cause}`);
    // A line must not come before the last one of any of its instances.
    const joins = like && time - like.time <= TOGETHER_MS && like.time >= (lastOfInstance.get(id) ?? 0);
    lastOfInstance.set(id, time);
    const group = joins ? like : { time, kind, cause, actions: [] };
    if (group !== like) groups.push(group);
    group.actions.push(action);
    latest.set(`${kind} ${cause}`, group);
  }
  // An order is stored a moment after the failure that it answers, and often in the same millisecond.
  const rank = (line: Line): number => ('kind' in line && line.kind !== 'fail' && line.kind !== 'vanish' ? 1 : 0);
  return [...decisions, ...groups].sort((a, b) => a.time - b.time || rank(a) - rank(b));
}
