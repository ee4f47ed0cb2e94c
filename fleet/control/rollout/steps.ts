import type { Instance } from '../../../lib/model/instance.ts';
import type { RolloutSettings } from '../../../lib/model/rollout.ts';
import { type ServiceEntry, type StoredRollout, stopsFirstIn } from '../../state/index.ts';

const DEFAULT_STEPS = [10, 50];
const DEFAULT_RETRIES = 1;
const LEAST_STEP_SECONDS = 2;
// A release that stops first has only this one step in which to fail.
const LEAST_STOP_FIRST_SECONDS = 10;

/** Returns the share of the next step. The last step is always 1. */
export function stepAfter(share: number, { steps = DEFAULT_STEPS }: RolloutSettings = {}): number {
  return steps.map((percent) => percent / 100).find((step) => step > share) ?? 1;
}

/** By default, one TTL for resolvers to follow the step, and one for their clients to try it. */
export function stepMs(entry: ServiceEntry, ttl: number): number {
  const least = stopsFirstIn(entry) ? LEAST_STOP_FIRST_SECONDS : LEAST_STEP_SECONDS;
  return entry.rollout?.isReturn ? 0 : 1000 * (entry.service.rollout?.stepTime ?? Math.max(2 * ttl, least));
}

export interface StepFacts {
  /** The new instances for the step's aim are ready. */
  isReady: boolean;
  /** The step's share has been in force for the step time. */
  isStepOver: boolean;
}

export function finished(
  rollout: Omit<StoredRollout, 'aim'>,
  reason: string | undefined = rollout.reason,
): StoredRollout {
  const { from, to, revision, since, replaces: lastGood } = rollout;
  return { from, to, revision, since, state: 'done', share: 1, aim: 1, reason, ...(lastGood && { lastGood }) };
}

export function rolledBack(rollout: StoredRollout, reason: string): StoredRollout {
  return { ...rollout, state: 'rolled-back', share: 0, reason };
}

/** Returns the same object while there is nothing to do. */
export function advance(rollout: StoredRollout, facts: StepFacts, settings?: RolloutSettings): StoredRollout {
  const { state, share, aim } = rollout;
  if (state !== 'running' || !facts.isReady) return rollout;
  if (share < aim) return { ...rollout, share: aim };
  if (!facts.isStepOver) return rollout;
  return aim === 1 ? finished(rollout) : { ...rollout, aim: stepAfter(aim, settings) };
}

/**
 * Returns the rollout after a new instance has changed its state. An instance that fails after passing a probe is
 * losing clients, so it ends the rollout at once. A failed start may be its host's fault, so it is tried again.
 */
export function judge(
  rollout: StoredRollout,
  instance: Instance,
  starting: readonly Instance[],
  { retries = DEFAULT_RETRIES }: RolloutSettings = {},
): StoredRollout {
  const { id, host, state, startup, reason } = instance;
  const { failedStarts = 0, excused = [] } = rollout;
  if (state === 'ready' && failedStarts > 0) return { ...rollout, failedStarts: 0 };
  if ((state !== 'failed' && state !== 'unready') || (!startup && excused.includes(id))) return rollout;
  if (!startup && failedStarts < retries) {
    return { ...rollout, failedStarts: failedStarts + 1, excused: starting.map((other) => other.id) };
  }
  const attempts = failedStarts > 0 ? ` in ${failedStarts + 1} attempts` : '';
  const what = startup ? `failed at ${Math.round(rollout.share * 100)}% of the traffic` : `did not start${attempts}`;
  return rolledBack(rollout, `It ${what}. ${id} on ${host}: ${reason}`);
}
