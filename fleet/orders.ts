import { randomBytes } from 'node:crypto';
import { type Instance, type InstanceSpec, labelsOf } from '../lib/model/instance.ts';
import { siteOfHost } from '../lib/model/site.ts';
import { specOn } from './state/specs.ts';
import type { Plan } from './scheduler/plan.ts';
import type { FleetParts } from './control/reconciler.ts';
import type { Standing } from './scheduler/service-state.ts';

type Goal =
  | { goal: 'ready'; spec: InstanceSpec }
  | { goal: 'warm'; spec: InstanceSpec; drainTimeout: number }
  | ({ goal: 'gone' } & StopTimes);

/** In seconds. */
export interface StopTimes {
  drainTimeout: number;
  stopTimeout?: number;
}

/** Books a plan's commands, and returns the IDs that they are for. With `mustWait` the warm pool is not refilled. */
export function bookOrders(
  parts: FleetParts,
  { drainTimeout, stopTimeout }: StopTimes,
  standing: Standing,
  planned: Plan,
  mustWait: boolean,
): string[] {
  const { book, hosts, nameServers } = parts;
  const { epoch } = parts.leadership;
  if (epoch === undefined) return [];
  const { deploy, refill, takeBack, park, remove } = planned;
  const order = (instance: Instance, goal: Goal): string => {
    book.order(instance, { ...goal, version: instance.version + 1, epoch, ttl: nameServers.ttl });
    return instance.id;
  };
  const keep = (goal: 'ready' | 'warm', host: string, existing?: Instance): string[] => {
    const chosen = specOn(hosts.get(host), standing.specs);
    if (!chosen) return [];
    const site = siteOfHost(hosts.get(host));
    const spec = site === chosen.site ? chosen : { ...chosen, site };
    const instance = existing ?? newInstance(spec, host, Date.now());
    return [order(instance, goal === 'ready' ? { goal, spec } : { goal, spec, drainTimeout })];
  };
  return [
    ...takeBack.flatMap((instance) => keep('ready', instance.host, instance)),
    ...deploy.flatMap((host) => keep('ready', host)),
    ...remove.map((instance) => order(instance, { goal: 'gone', drainTimeout, stopTimeout })),
    ...park.flatMap((instance) => keep('warm', instance.host, instance)),
    ...(mustWait ? [] : refill.flatMap((host) => keep('warm', host))),
  ];
}

function newInstance(spec: InstanceSpec, host: string, now: number): Instance {
  const id = `${spec.service}-${randomBytes(5).toString('hex')}`;
  return { id, host, ...labelsOf(spec), state: 'starting', phase: 'pulling', version: 0, createdAt: now };
}
