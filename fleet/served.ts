import type { Instance } from '../model/instance.ts';

/**
 * One service's instances as its clients find them: one on an unreachable host counts as failed. But when every
 * host is silent the fault is more likely our own link, and an old address beats none.
 */
export function asServed(instances: readonly Instance[], isReachable: (host: string) => boolean): Instance[] {
  const anyAnswers = instances.some(({ state, host }) => state === 'ready' && isReachable(host));
  return instances.map((instance) =>
    anyAnswers && !isReachable(instance.host)
      ? { ...instance, state: 'failed', phase: undefined, reason: 'Its host is unreachable.' }
      : instance,
  );
}
