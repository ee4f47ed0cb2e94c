import type { Action, ActionKind, Why } from '../../lib/model/action.ts';
import { type Instance, isActive } from '../../lib/model/instance.ts';

/** A failure's whole reason is in its span. */
const LONGEST_FAILURE = 200;
const NOT_ORDERED = 'Another orchestrator ordered it, or the record of the order is lost.';

type Role = 'none' | 'serving' | 'warm' | 'leaving' | 'failed';

function roleOf(instance: Instance | undefined): Role {
  if (!instance) return 'none';
  if (instance.state === 'failed') return 'failed';
  if (instance.phase === 'stopping') return 'leaving';
  if (instance.standby) return 'warm';
  return isActive(instance) ? 'serving' : 'leaving';
}

function kindOf(before: Role, after: Role): ActionKind | undefined {
  if (before === after) return undefined;
  if (after === 'serving') return before === 'none' ? 'start' : 'resume';
  if (after === 'warm') return before === 'none' ? 'warm' : 'pause';
  if (after === 'failed') return 'fail';
  // One that has failed or been stopped has had its end.
  if (before === 'failed' || before === 'leaving') return undefined;
  return after === 'leaving' ? 'stop' : 'vanish';
}

function observedCause(kind: ActionKind, { reason = 'Its agent gave no reason.' }: Instance): string {
  if (kind === 'vanish') return 'Its agent no longer has it.';
  if (kind !== 'fail') return NOT_ORDERED;
  return reason.length > LONGEST_FAILURE ? `${reason.slice(0, LONGEST_FAILURE)}…` : reason;
}

/** Returns the start or stop that a change of an instance amounts to, if any. An agent's report comes with no `why`. */
export function actionOf(
  before: Instance | undefined,
  after: Instance | undefined,
  time: number,
  why: Why | undefined,
): Action | undefined {
  const instance = after ?? before;
  const kind = kindOf(roleOf(before), roleOf(after));
  if (!kind || !instance) return undefined;
  return { time, id: instance.id, host: instance.host, kind, ...(why ?? { cause: observedCause(kind, instance) }) };
}
