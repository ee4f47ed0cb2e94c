import { type Instance, isActive, isInService } from '../../lib/model/instance.ts';
import type { ScopePlan } from './plan.ts';
import { isWanted } from './service-state.ts';

/** Returns the instances that stay only until a replacement is ready, the unready ones first. */
function awaitingReplacement(plans: readonly ScopePlan[]): Instance[] {
  const held = plans.flatMap(([{ instances, specs, target, hostNamed }]) => {
    const serving = instances.filter((each) => isInService(each) && hostNamed(each.host)?.state === 'up');
    const kept = serving.filter((each) => isWanted(each, specs, hostNamed(each.host))).slice(0, target.count);
    return serving.filter((each) => !kept.includes(each));
  });
  return held.sort((a, b) => Number(b.state === 'unready') - Number(a.state === 'unready'));
}

/**
 * Amends a service's plans so that it never has more instances than its target. `present` are the instances that may
 * still run, even if they have failed or are stopping. They stop one at a time, and only if something can then take its
 * place.
 */
export function stopFirst(
  plans: readonly ScopePlan[],
  present: readonly Instance[],
  makesRoom: (instance: Instance) => boolean,
): ScopePlan[] {
  const starts = plans.flatMap(([, { deploy }]) => deploy).length;
  let free = plans.reduce((sum, [{ target }]) => sum + target.count, -present.length);

  const stopping = starts > Math.max(free, 0) ? present.filter(({ state }) => state === 'failed') : [];
  const isSteady = present.every(isInService) && plans.every(([, { remove }]) => !remove.some(isActive));
  if (isSteady && free <= 0) {
    const next = awaitingReplacement(plans).find((instance) => starts > 0 || makesRoom(instance));
    if (next) stopping.push(next);
  }

  return plans.map(([scope, planned]) => {
    const deploy = planned.deploy.slice(0, Math.max(free, 0));
    free -= deploy.length;
    const own = stopping.filter(
      (each) => scope.instances.includes(each) && each.phase !== 'stopping' && !planned.remove.includes(each),
    );
    return [scope, { ...planned, deploy, refill: [], remove: [...planned.remove, ...own] }];
  });
}
