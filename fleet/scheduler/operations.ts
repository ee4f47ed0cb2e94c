import { instanceCapacity } from '../../lib/model/capacity.ts';
import type { Instance } from '../../lib/model/instance.ts';
import { siteOfHost } from '../../lib/model/site.ts';
import { roomOn } from '../../lib/optimizer/host-room.ts';
import { inForce, specOn, stopsFirstIn } from '../state/index.ts';
import type { ServiceContext } from './context.ts';
import { plan, type ScopePlan } from './plan.ts';
import type { ServiceState } from './service-state.ts';
import type { Operation } from './snapshot.ts';
import { planSplit, removalLimitOver, splitOf } from './split.ts';
import { stopFirst } from './stop-first.ts';

/** Plans each site by itself, and then holds back what would leave the whole service short, or above its count. */
export function planSites(context: ServiceContext, scopes: readonly ServiceState[]): ScopePlan[] {
  const { snapshot, now, entry, whole } = context;
  const each = entry ? instanceCapacity(inForce(entry).service, snapshot.interval) : 1;
  const sites = scopes.map((scope) => {
    const split = entry && splitOf(entry, scope, snapshot.interval);
    const { floor = scope.target.count * each, capacityOf = (): number => each } = split ?? {};
    return { scope, split, floor, capacityOf };
  });
  const planAll = (isFleetCrowded: boolean): ScopePlan[] => {
    const amend = removalLimitOver(sites);
    return sites.flatMap((site) => {
      const { scope, split } = site;
      const parts: ScopePlan[] = split
        ? planSplit(split, scope, context.viewFor(scope), now, isFleetCrowded)
        : [[scope, plan(scope, context.candidatesFor(scope))]];
      return parts.map(([part, planned]): ScopePlan => [part, amend(site, planned)]);
    });
  };
  let plans = planAll(false);
  // The room that a rollout lacks at one site may be held by old instances at another, so they give way at all.
  if (sites.length > 1 && entry?.rollout?.state === 'running' && plans.some(([, { shortfall }]) => shortfall))
    plans = planAll(true);
  if (!entry || !stopsFirstIn(entry)) return plans;
  const present = whole.instances.filter(({ host }) => whole.hostNamed(host)?.state !== 'unreachable');
  return stopFirst(plans, present, (instance) => makesRoom(context, instance, whole));
}

/**
 * Plans a stateful service. Every instance but another writer's holds up a start, even on a host that is out of reach.
 */
export function planWithData(context: ServiceContext, scopes: readonly ServiceState[]): ScopePlan[] {
  return scopes.flatMap((scope) => {
    const others = scopes.slice(0, -1).flatMap((home) => (home === scope ? [] : home.instances));
    const present = context.whole.instances.filter((instance) => !others.includes(instance));
    const planned = plan(scope, context.candidatesFor(scope));
    return stopFirst([[scope, planned]], present, (instance) => makesRoom(context, instance, scope));
  });
}

/** Whether the instance's host could run the scope's present release in its place. */
function makesRoom({ whole, occupancy }: ServiceContext, instance: Instance, scope: ServiceState): boolean {
  const host = whole.hostNamed(instance.host);
  const spec = specOn(host, scope.specs);
  const others = occupancy.residents(instance.host, instance.service).filter(({ id }) => id !== instance.id);
  return !!host && !!spec && roomOn(host, others, spec).room > 0;
}

export function operationsOf([
  { specs, hostNamed },
  { takeBack, deploy, remove, park, refill },
]: ScopePlan): Operation[] {
  const keep = (goal: 'ready' | 'warm', host: string, instance?: Instance): Operation[] => {
    const spec = specOn(hostNamed(host), specs);
    const site = siteOfHost(hostNamed(host));
    return spec ? [{ goal, host, instance, spec: site === spec.site ? spec : { ...spec, site } }] : [];
  };
  return [
    ...takeBack.flatMap((instance) => keep('ready', instance.host, instance)),
    ...deploy.flatMap((host) => keep('ready', host)),
    ...remove.map((instance): Operation => ({ goal: 'gone', host: instance.host, instance })),
    ...park.flatMap((instance) => keep('warm', instance.host, instance)),
    ...refill.flatMap((host) => keep('warm', host)),
  ];
}
