import { type Instance, type InstanceSpec, isActive } from '../../lib/model/instance.ts';
import { inForce, type ServiceEntry, specsOf, stopsFirstIn } from '../state/index.ts';
import { type ServiceContext, wholeService } from './context.ts';
import { type Part, partsOf } from './parts.ts';
import { isStepReady, rolloutPartsOf } from './rollout-parts.ts';
import { isWanted, type ServiceState } from './service-state.ts';
import type { ClusterSnapshot } from './snapshot.ts';
import { isSplit } from './split.ts';

/** The active instances that no part of the target wants. */
export function outgoingOf(
  { snapshot, entry, whole, data }: ServiceContext,
  scopes: readonly ServiceState[],
): Instance[] {
  // A stateful service is never split, and its scopes alone know which host it must stay on.
  const parts = scopes.flatMap((scope): Pick<Part, 'specs'>[] =>
    entry && !data && isSplit(entry, scope.target) ? partsOf(inForce(entry), scope, snapshot.interval) : [scope],
  );
  return whole.instances.filter(
    (each) => isActive(each) && !parts.some(({ specs }) => isWanted(each, specs, whole.hostNamed(each.host))),
  );
}

/** Whether the step's new instances are ready. For a service that stops first, every instance must be replaced. */
export function isRolloutReady(
  { snapshot, whole }: ServiceContext,
  entry: ServiceEntry,
  scopes: readonly ServiceState[],
  outgoing: readonly Instance[],
): boolean {
  if (!stopsFirstIn(entry)) {
    return scopes.every((scope) => {
      const rollout = rolloutPartsOf(entry, scope, snapshot.interval);
      return !rollout || isStepReady(rollout, scope);
    });
  }
  const active = whole.instances.filter((each) => isActive(each) && whole.hostNamed(each.host)?.state === 'up');
  return (
    active.length >= whole.target.count && active.every((each) => each.state === 'ready' && !outgoing.includes(each))
  );
}

/**
 * The most instances that one release runs. A rollout runs more than the target by design, but neither release does.
 */
export function countRunning(snapshot: ClusterSnapshot, entry: ServiceEntry): number {
  const { instances, hostNamed, specs } = wholeService(snapshot, entry.service.name);
  const base = entry.rollout?.state === 'running' ? entry.rollout.base : undefined;
  const count = (wanted: readonly InstanceSpec[]): number =>
    // One spec at a time, since `isWanted` takes several for a list, of which a host runs only the first. A mix runs all.
    instances.filter((each) => isActive(each) && wanted.some((spec) => isWanted(each, [spec], hostNamed(each.host))))
      .length;
  return Math.max(count(specs), base ? count(specsOf(base)) : 0);
}
