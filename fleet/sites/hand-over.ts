import type { Instance } from '../../lib/model/instance.ts';
import type { Plan } from '../plan.ts';
import type { Standing } from '../roles.ts';
import { sum } from './apportion.ts';

function readyAt({ instances, hostNamed }: Standing): number {
  return instances.filter(({ state, host }) => state === 'ready' && hostNamed(host)?.state !== 'unreachable').length;
}

/**
 * Each site is planned alone, so one would shed instances while another is still starting their successors. This
 * returns what amends their plans, in turn, to keep as many ready ones as the other sites lack.
 */
export function handOver(standings: readonly Standing[]): (standing: Standing, plan: Plan) => Plan {
  let lacking = sum(standings.map((standing) => Math.max(standing.target.count - readyAt(standing), 0)));
  return (standing, plan) => {
    let surplus = readyAt(standing) - standing.target.count;
    const mayGo = ({ state }: Instance): boolean => {
      if (state === 'unready') return lacking <= 0;
      if (state !== 'ready' || lacking <= 0 || surplus <= 0) return true;
      lacking -= 1;
      surplus -= 1;
      return false;
    };
    return { ...plan, park: plan.park.filter(mayGo), remove: plan.remove.filter(mayGo) };
  };
}
