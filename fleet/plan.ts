import type { Target } from '../model/decision.ts';
import type { Host } from '../model/host.ts';
import { type Instance, type InstanceSpec, isActive } from '../model/instance.ts';
import { type Candidate, describeShortfall, place } from '../optimizer/placement.ts';
import { specOn } from './instance-spec.ts';

export interface Standing {
  target: Target;
  /** What to run; none for a service that has been deleted. */
  specs: readonly InstanceSpec[];
  instances: readonly Instance[];
  hosts: readonly Host[];
  candidates: readonly Candidate[];
}

export interface Plan {
  /** A host's name for each new instance. */
  deploy: string[];
  takeBack: Instance[];
  remove: Instance[];
  shortfall?: string;
}

/** Whether an instance may stay. One that may not still serves until its replacement is ready. */
export function isWanted(instance: Instance, specs: readonly InstanceSpec[], host: Host | undefined): boolean {
  if (!host || host.state === 'unreachable' || host.leaving || host.draining) return false;
  return instance.release === specOn(host, specs)?.release;
}

/** The commands that bring one service to its target, without ever taking its ready count below that. */
export function plan({ target, specs, instances, hosts, candidates }: Standing): Plan {
  const hostsByName = new Map(hosts.map((host) => [host.name, host]));
  const stateOfHost = ({ host }: Instance): string | undefined => hostsByName.get(host)?.state;
  const wanted = (instance: Instance): boolean => isWanted(instance, specs, hostsByName.get(instance.host));
  const newestFirst = instances
    .filter((instance) => instance.phase !== 'stopping' && stateOfHost(instance) !== 'unreachable')
    .sort((a, b) => b.createdAt - a.createdAt);
  const keepers = newestFirst.filter((instance) => isActive(instance) && wanted(instance));

  const takeBack = newestFirst
    .filter((instance) => instance.state === 'draining' && wanted(instance) && stateOfHost(instance) === 'up')
    .slice(0, Math.max(target.count - keepers.length, 0));
  const placement = place(
    target,
    candidates.map((host) => {
      const regained = takeBack.filter((instance) => instance.host === host.name).length;
      return { ...host, own: host.own + regained, total: host.total + regained };
    }),
  );

  const surplus = newestFirst.filter((instance) => isActive(instance) && !wanted(instance));
  for (const host of placement.remove) {
    const there = keepers.filter((instance) => instance.host === host && !surplus.includes(instance));
    const victim = there.find(({ state }) => state === 'starting') ?? there[0];
    if (victim) surplus.push(victim);
  }
  let spare = newestFirst.filter(({ state }) => state === 'ready').length - target.count;
  const remove = surplus.filter(({ state }) => state !== 'ready' || spare-- > 0);

  // While the service is short, its latest failure stays, so that its log can be read.
  const failed = newestFirst.filter(({ state }) => state === 'failed');
  const isShort = keepers.filter(({ state }) => state === 'ready').length < target.count;
  const exhibit = isShort ? failed.find(wanted) : undefined;
  remove.push(...failed.filter((instance) => instance !== exhibit));

  return { deploy: placement.add, takeBack, remove, shortfall: describeShortfall(placement) };
}
