import { buildCapacity, hasOwnCapacities, isMix, ROUNDING_NOISE } from '../../lib/model/capacity.ts';
import type { Target } from '../../lib/model/decision.ts';
import type { Host } from '../../lib/model/host.ts';
import type { Instance } from '../../lib/model/instance.ts';
import { labelsOf } from '../../lib/model/instance.ts';
import { dataSourcesOf } from '../../lib/model/volume.ts';
import type { ServiceEntry } from '../state/catalogue.ts';
import { inForce } from '../state/revisions.ts';
import { specOn } from '../state/specs.ts';
import type { Surroundings } from './candidates.ts';
import { candidatesFor } from './candidates.ts';
import type { Split } from './parts.ts';
import { capacityOfParts, partFor, partsOf } from './parts.ts';
import type { Plan } from './plan.ts';
import { plan } from './plan.ts';
import { sidesOf, splitBetween } from './rollout-sides.ts';
import type { Standing } from './service-state.ts';
import { isWanted } from './service-state.ts';

/** False for the usual service, all of whose instances count the same. */
export function isSplit(entry: ServiceEntry, target?: Target): boolean {
  const { service } = inForce(entry);
  return entry.rollout?.state === 'running' || !!target?.builds || isMix(service.use) || hasOwnCapacities(service);
}

export function splitOf(entry: ServiceEntry, standing: Standing, interval: number): Split | undefined {
  if (!isSplit(entry, standing.target)) return undefined;
  const sides = sidesOf(entry, standing, interval);
  if (sides) return splitBetween(sides, standing);
  const running = inForce(entry);
  const parts = partsOf(running, standing, interval);
  const capacityOf: Split['capacityOf'] = ({ build }) =>
    buildCapacity((Object.hasOwn(running.service.builds, build) ? running : entry).service, build, interval);
  return { parts, floor: capacityOfParts(parts), capacityOf };
}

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

/** Tells the instances that no part of the target wants, which serve only until they are replaced. */
export function outgoingAmong(
  entry: ServiceEntry,
  standings: readonly Standing[],
  interval: number,
): (instance: Instance, host: Host | undefined) => boolean {
  const running = inForce(entry);
  // A stateful service is never split, and its standings alone know which host it must stay on.
  const isStateful = dataSourcesOf(running.service).length > 0;
  const parts = isStateful ? standings : standings.flatMap((standing) => partsOf(running, standing, interval));
  return (instance, host) => !parts.some(({ specs }) => isWanted(instance, specs, host));
}
