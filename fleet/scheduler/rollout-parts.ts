import { buildCapacity, ROUNDING_NOISE } from '../../lib/model/capacity.ts';
import type { Target } from '../../lib/model/decision.ts';
import { type Instance, isActive } from '../../lib/model/instance.ts';
import { sum } from '../../lib/support/counts.ts';
import { type ServiceEntry, specOfBuild, specsOf, stopsFirstIn } from '../state/index.ts';
import { capacityOfParts, type Part, partFor, partsOf, type Split } from './parts.ts';
import type { ServiceState } from './service-state.ts';

/** The parts of a running rollout's old and new release, each as if it had the whole target. */
export interface RolloutParts {
  entry: ServiceEntry;
  old: Part[];
  next: Part[];
  aim: number;
  share: number;
  /** The lesser of the two releases' capacities. */
  floor: number;
  capacityOf(instance: Instance): number;
}

/** The target's builds are chosen for the new release, and are not the old one's if only one of them has a goal. */
function oldTarget(base: ServiceEntry, entry: ServiceEntry, { target, instances }: ServiceState): Target {
  if (!base.service.goal === !entry.service.goal) return target;
  const running = base.service.goal ? specsOf(base) : [];
  const builds = running.flatMap(({ build, release }) => {
    const count = instances.filter((each) => isActive(each) && each.release === release).length;
    return count > 0 ? { build, count } : [];
  });
  return { ...target, builds };
}

export function rolloutPartsOf(entry: ServiceEntry, scope: ServiceState, interval: number): RolloutParts | undefined {
  if (entry.rollout?.state !== 'running' || !entry.rollout.base || stopsFirstIn(entry)) return undefined;
  const { base, aim, share } = entry.rollout;
  const old = partsOf(base, { target: oldTarget(base, entry, scope), warm: 0 }, interval);
  const next = partsOf(entry, scope, interval);
  const capacityOf = ({ build, release }: Instance): number => {
    const isNext = Object.hasOwn(entry.service.builds, build) && specOfBuild(entry, build).release === release;
    return buildCapacity((isNext ? entry : base).service, build, interval);
  };
  return { entry, old, next, aim, share, floor: Math.min(capacityOfParts(old), capacityOfParts(next)), capacityOf };
}

/** Whether the instance's release is in use now, and was not before the rollout. */
export function isOfNewRelease({ release }: Instance, entry: ServiceEntry): boolean {
  const uses = (each: ServiceEntry): boolean => specsOf(each).some((spec) => spec.release === release);
  return entry.rollout?.base !== undefined && uses(entry) && !uses(entry.rollout.base);
}

function roundUp(count: number): number {
  return Math.max(Math.ceil(count - ROUNDING_NOISE), 0);
}

function activeIn(part: Part, side: readonly Part[], { instances, hostNamed }: ServiceState): Instance[] {
  return instances.filter((each) => isActive(each) && partFor(each, side, hostNamed(each.host)) === part);
}

function readyIn(part: Part, side: readonly Part[], scope: ServiceState): number {
  return activeIn(part, side, scope).filter(({ state }) => state === 'ready').length;
}

function keyOf({ specs, target: { core } }: Part): string {
  return `${specs.map(({ release }) => release)} ${core?.count ? core.host : ''}`;
}

/**
 * How many a part of the new release needs for this step. With a list of builds, some hosts' instances do not change.
 */
function countForStep(part: Part, rollout: RolloutParts, scope: ServiceState): number {
  const isList = part.specs.length > 1 || rollout.old.some(({ specs }) => specs.length > 1);
  const kept = isList
    ? activeIn(part, rollout.next, scope).filter((each) => !isOfNewRelease(each, rollout.entry)).length
    : 0;
  return Math.min(kept + roundUp(rollout.aim * (part.target.count - kept)), part.target.count);
}

/** A step cannot wait for room that no old instance is left to make. */
export function isStepReady(rollout: RolloutParts, scope: ServiceState): boolean {
  const { next } = rollout;
  if (next.every((part) => readyIn(part, next, scope) >= countForStep(part, rollout, scope))) return true;
  const active = scope.instances.filter(isActive);
  const isNew = (each: Instance): boolean => each.state === 'ready' && isOfNewRelease(each, rollout.entry);
  return active.length > 0 && active.every(isNew);
}

/**
 * The new release grows by steps. The old stays whole, so that a rollback needs no boot, but it grows only by what the
 * new cannot yet carry, and it gives way down to that if the new finds no room.
 */
export function splitBetween(rollout: RolloutParts, scope: ServiceState): Split {
  const { old, next, floor, capacityOf } = rollout;
  const carried = sum(next.map((part) => Math.min(readyIn(part, next, scope), part.target.count) * part.capacity));
  const leftToOld = (floor - carried) / (capacityOfParts(old) || 1);
  // Each build of a mix is rounded up, so the weakest, which come last, may have less left to carry.
  let uncovered = floor - carried;
  const parts = next.map((part): Part => {
    return { ...part, target: { ...part.target, count: countForStep(part, rollout, scope) } };
  });
  for (const part of old.toSorted((a, b) => b.capacity - a.capacity)) {
    const twin = parts[next.findIndex((other) => keyOf(other) === keyOf(part))];
    const active = activeIn(part, old, scope);
    const taken = twin ? 0 : active.filter((each) => partFor(each, next, scope.hostNamed(each.host))).length;
    const most = Math.max(part.target.count - taken, 0);
    const least = Math.min(roundUp(part.target.count * leftToOld), roundUp(uncovered / part.capacity), most);
    if (!twin) uncovered -= least * part.capacity;
    const count = Math.min(Math.max(active.length - taken, least), most);
    if (twin) twin.target = { ...twin.target, count: Math.max(twin.target.count, count) };
    else parts.push({ ...part, target: { count }, least });
  }
  return { parts, floor, capacityOf };
}
