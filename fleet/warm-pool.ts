import type { Instance } from '../lib/model/instance.ts';
import { type Candidate, type Placement, place } from '../lib/optimizer/placement.ts';
import type { Standing } from './roles.ts';

/** Lower is kept first: a paused instance, then one that has booted, then one that is still starting. */
function rankInPool({ state, standby }: Instance): number {
  if (state === 'warm') return 0;
  return (state === 'starting' ? 3 : 1) + (standby ? 0 : 1);
}

/** Which of the instances that the target has no use for stay, to be warm. */
export function choosePool(idle: readonly Instance[], size: number): Instance[] {
  return idle.toSorted((a, b) => rankInPool(a) - rankInPool(b)).slice(0, size);
}

/** Where to boot what the pool lacks. It is spread as if it were serving, and the core host comes last. */
export function refillPool(
  { target: { core }, warm }: Standing,
  pool: readonly Instance[],
  candidates: readonly Candidate[],
): Placement {
  const hosts = candidates.map((host) => {
    const there = pool.filter((instance) => instance.host === host.name).length;
    return { ...host, own: 0, total: host.total + there, ...(host.neverWarm && { room: 0, limit: host.neverWarm }) };
  });
  return place({ count: warm - pool.length, core: core && { ...core, count: 0 } }, hosts);
}
