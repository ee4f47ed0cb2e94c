import type { Instance } from '../../lib/model/instance.ts';
import { sum } from '../../lib/support/counts.ts';
import type { ServiceEntry } from '../state/index.ts';
import { capacityOfParts, type Part, partFor, type Split } from './parts.ts';
import { type RolloutParts, rolloutPartsOf } from './rollout-parts.ts';
import { readyAmong, type ServiceState } from './service-state.ts';
import { splitOf } from './split.ts';

/** By the ID of a ready instance: its share of the clients, where 1 is the mean and the default. */
export type Weights = ReadonlyMap<string, number>;

type Weighed = [Instance, number][];

/** Shares that add up to 1: by capacity, or by a mix. What a build of a mix cannot carry yet falls on all the others. */
function sharesOf(members: Instance[], split: Omit<Split, 'floor'>, { hostNamed }: ServiceState): Weighed {
  const need = capacityOfParts(split.parts) || 1;
  const byPart = Map.groupBy(members, (each) => partFor(each, split.parts, hostNamed(each.host)));
  const weighed = [...byPart].flatMap(([part, own]): Weighed => {
    const fixed = part?.traffic && part.traffic / Math.max(part.target.count, own.length);
    return own.map((each) => [each, fixed ?? split.capacityOf(each) / need]);
  });
  const total = sum(weighed.map(([, weight]) => weight));
  return weighed.map(([each, weight]) => [each, weight / total]);
}

/** The step's share, unless that is more than one release can carry and the other has capacity to spare. */
function shareOfNew(step: number, next: number, old: number, floor: number): number {
  if (next + old < floor || next === 0 || old === 0) return next / (next + old);
  return Math.max(Math.min(step, next / floor), 1 - old / floor);
}

function sharesBetween(rollout: RolloutParts, ready: Instance[], scope: ServiceState): Weighed {
  const { capacityOf, share, floor } = rollout;
  const isIn = (parts: Part[], each: Instance): boolean => !!partFor(each, parts, scope.hostNamed(each.host));
  const next = ready.filter((each) => isIn(rollout.next, each));
  const old = ready.filter((each) => isIn(rollout.old, each) || !next.includes(each));

  const ofNew = shareOfNew(share, sum(next.map(capacityOf)), sum(old.map(capacityOf)), floor);
  const scaled = (members: Instance[], parts: Part[], by: number): Weighed =>
    sharesOf(members, { parts, capacityOf }, scope).map(([each, weight]) => [each, weight * by]);
  return [...scaled(next, rollout.next, ofNew), ...scaled(old, rollout.old, 1 - ofNew)];
}

/** Returns the weights of one site's instances. */
export function weightsOf(entry: ServiceEntry, scope: ServiceState, interval: number): Weights {
  const ready = readyAmong(scope);
  const rollout = rolloutPartsOf(entry, scope, interval);
  const split = rollout ? undefined : splitOf(entry, scope, interval);
  const shares = rollout ? sharesBetween(rollout, ready, scope) : split ? sharesOf(ready, split, scope) : [];
  const weights = new Map<string, number>();
  for (const [{ id }, share] of shares) weights.set(id, (weights.get(id) ?? 0) + share * ready.length);
  return weights;
}
