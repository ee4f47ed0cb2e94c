import type { Instance } from '../../model/instance.ts';
import type { Rollout, RolloutSettings } from '../../model/rollout.ts';
import type { ServiceEntry } from '../store/catalogue.ts';

export interface StoredRollout extends Rollout {
  /** What ran before. It is kept until the rollout is done, and is what runs after a rollback. */
  base?: Omit<ServiceEntry, 'rollout'>;
  /** The share that new instances are being started for. `share` follows once they are ready. */
  aim: number;
  /** It leads back to its own base, which has nothing to prove. */
  isReturn?: boolean;
  /** In a row. Those that were starting beside the last one are `excused`, since they are no retry of it. */
  failedStarts?: number;
  excused?: string[];
}

const DEFAULT_STEPS = [10, 50];
const DEFAULT_RETRIES = 1;
const LEAST_STEP_SECONDS = 2;

/** The step that follows `share`. The last is always all of it. */
export function stepAfter(share: number, { steps = DEFAULT_STEPS }: RolloutSettings = {}): number {
  return steps.map((percent) => percent / 100).find((step) => step > share) ?? 1;
}

/** By default, one TTL for resolvers to follow the step, and one for their clients to try it. */
export function stepMs({ isReturn }: StoredRollout, settings: RolloutSettings | undefined, ttl: number): number {
  return isReturn ? 0 : 1000 * (settings?.stepTime ?? Math.max(2 * ttl, LEAST_STEP_SECONDS));
}

export interface StepFacts {
  /** The new instances for its aim are ready. */
  isReady: boolean;
  /** Its share has stood for a step's time. */
  hasStood: boolean;
}

export function finished({ from, to, revision, since }: Rollout, reason?: string): StoredRollout {
  return { from, to, revision, since, state: 'done', share: 1, aim: 1, reason };
}

/** Returns the same object while there is nothing to do. */
export function advance(rollout: StoredRollout, facts: StepFacts, settings?: RolloutSettings): StoredRollout {
  const { state, share, aim } = rollout;
  if (state !== 'running' || !facts.isReady) return rollout;
  if (share < aim) return { ...rollout, share: aim };
  if (!facts.hasStood) return rollout;
  return aim === 1 ? finished(rollout) : { ...rollout, aim: stepAfter(aim, settings) };
}

/**
 * After a new instance has changed its state. One that fails after it passed a probe is losing clients, so that ends
 * the rollout at once. A failed start may be its host's fault, so it is tried again.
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
  if (state !== 'failed' || (!startup && excused.includes(id))) return rollout;
  if (!startup && failedStarts < retries) {
    return { ...rollout, failedStarts: failedStarts + 1, excused: starting.map((other) => other.id) };
  }
  const attempts = failedStarts > 0 ? ` in ${failedStarts + 1} attempts` : '';
  const what = startup ? `failed at ${Math.round(rollout.share * 100)}% of the traffic` : `did not start${attempts}`;
  return { ...rollout, state: 'rolled-back', share: 0, reason: `It ${what}. ${id} on ${host}: ${reason}` };
}
