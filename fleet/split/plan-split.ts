import { ROUNDING_NOISE } from '../../lib/model/capacity.ts';
import { type Instance, labelsOf } from '../../lib/model/instance.ts';
import { candidatesFor, type Surroundings } from '../candidates.ts';
import { specOn } from '../instance-spec.ts';
import { type Plan, plan } from '../plan.ts';
import type { Standing } from '../roles.ts';
import { partFor, type Split } from './parts.ts';

export type Present = Pick<Standing, 'instances' | 'hostNamed'>;

/** The fleet as it will be with these, so that two parts are not given the same room. */
function withBooked(around: Surroundings, booked: readonly Instance[]): Surroundings {
  if (booked.length === 0) return around;
  const byHost = Map.groupBy(booked, ({ host }) => host);
  const load = (host: string): number => around.load(host) + (byHost.get(host)?.length ?? 0);
  return {
    ...around,
    load,
    hostsByLoad: () => around.hostsByLoad().toSorted((a, b) => load(a) - load(b) || (a < b ? -1 : 1)),
    residents: (host) => [...around.residents(host), ...(byHost.get(host) ?? [])],
  };
}

export function readyAmong({ instances, hostNamed }: Present): Instance[] {
  return instances.filter(({ state, host }) => state === 'ready' && hostNamed(host)?.state !== 'unreachable');
}

/** Plans each part by itself, and then holds back the removals that would take ready capacity below the floor. */
export function planSplit(split: Split, present: Standing, around: Surroundings, now: number): [Standing, Plan][] {
  const { hostNamed } = present;
  const byPart = Map.groupBy(present.instances, (each) => partFor(each, split.parts, hostNamed(each.host)));
  const booked: Instance[] = [];
  let isCrowded = false;
  const plans = split.parts.map((part): [Standing, Plan] => {
    const { specs, warm, least = part.target.count } = part;
    const target = isCrowded ? { ...part.target, count: least } : part.target;
    const standing = { ...present, specs, target, warm, instances: byPart.get(part) ?? [] };
    const planned = plan(standing, candidatesFor(standing, withBooked(around, booked), now));
    for (const host of [...planned.deploy, ...planned.refill]) {
      const spec = specOn(hostNamed(host), specs);
      if (spec) booked.push({ ...labelsOf(spec), id: '', host, state: 'starting', version: 0, createdAt: 0 });
    }
    isCrowded ||= planned.shortfall !== undefined;
    return [standing, planned];
  });
  const strays = { ...present, specs: [], target: { count: 0 }, warm: 0, instances: byPart.get(undefined) ?? [] };
  plans.unshift([strays, plan(strays, [])]);

  let spare = readyAmong(present).reduce((sum, each) => sum + split.capacityOf(each), -split.floor);
  const isShort = spare < -ROUNDING_NOISE || plans.some(([, { deploy }]) => deploy.length > 0);
  const mayLeave = (instance: Instance): boolean => {
    if (instance.state !== 'ready') return instance.state !== 'unready' || spare >= -ROUNDING_NOISE;
    const left = spare - split.capacityOf(instance);
    if (left < -ROUNDING_NOISE) return false;
    spare = left;
    return true;
  };
  return plans.map(([standing, each]) => [
    standing,
    {
      ...each,
      remove: each.remove.filter(mayLeave),
      park: each.park.filter(mayLeave),
      refill: isShort ? [] : each.refill,
    },
  ]);
}
