import { buildCapacity, hasOwnCapacities, isMix, ROUNDING_NOISE } from '../../lib/model/capacity.ts';
import type { Target } from '../../lib/model/decision.ts';
import type { Instance } from '../../lib/model/instance.ts';
import { sum } from '../../lib/support/counts.ts';
import { inForce, type ServiceEntry, specOn } from '../state/index.ts';
import { candidatesFor, type PlacementView } from './candidates.ts';
import { capacityOfParts, partFor, partsOf, type Split } from './parts.ts';
import { type Plan, plan, type ScopePlan } from './plan.ts';
import { rolloutPartsOf, splitBetween } from './rollout-parts.ts';
import { readyAmong, type ServiceState } from './service-state.ts';
import { instanceOf } from './snapshot.ts';

/** False for the usual service, all of whose instances count the same. */
export function isSplit(entry: ServiceEntry, target?: Target): boolean {
  const { service } = inForce(entry);
  return entry.rollout?.state === 'running' || !!target?.builds || isMix(service.use) || hasOwnCapacities(service);
}

export function splitOf(entry: ServiceEntry, scope: ServiceState, interval: number): Split | undefined {
  if (!isSplit(entry, scope.target)) return undefined;
  const rollout = rolloutPartsOf(entry, scope, interval);
  if (rollout) return splitBetween(rollout, scope);
  const running = inForce(entry);
  const parts = partsOf(running, scope, interval);
  const capacityOf: Split['capacityOf'] = ({ build }) =>
    buildCapacity((Object.hasOwn(running.service.builds, build) ? running : entry).service, build, interval);
  return { parts, floor: capacityOfParts(parts), capacityOf };
}

/** Adds the planned starts to the view, so that two parts are not given the same room. */
function withPlanned(view: PlacementView, starts: readonly Instance[]): PlacementView {
  if (starts.length === 0) return view;
  const byHost = Map.groupBy(starts, ({ host }) => host);
  const load = (host: string): number => view.load(host) + (byHost.get(host)?.length ?? 0);
  return {
    ...view,
    load,
    hostsByLoad: () => view.hostsByLoad().toSorted((a, b) => load(a) - load(b) || (a < b ? -1 : 1)),
    residents: (host) => [...view.residents(host), ...(byHost.get(host) ?? [])],
  };
}

/** Plans each part by itself, and then holds back the removals that would take ready capacity below the floor. */
export function planSplit(
  split: Split,
  present: ServiceState,
  view: PlacementView,
  now: number,
  isFleetCrowded: boolean,
): ScopePlan[] {
  const { hostNamed } = present;
  const byPart = Map.groupBy(present.instances, (each) => partFor(each, split.parts, hostNamed(each.host)));
  const starts: Instance[] = [];
  let isCrowded = isFleetCrowded;
  const plans = split.parts.map((part): ScopePlan => {
    const { specs, warm, least = part.target.count } = part;
    const target = isCrowded ? { ...part.target, count: least } : part.target;
    const scope = { ...present, specs, target, warm, instances: byPart.get(part) ?? [] };
    const planned = plan(scope, candidatesFor(scope, withPlanned(view, starts), now));
    for (const host of [...planned.deploy, ...planned.refill]) {
      const spec = specOn(hostNamed(host), specs);
      if (spec) starts.push(instanceOf(spec, host));
    }
    isCrowded ||= planned.shortfall !== undefined;
    return [scope, planned];
  });
  const strays = { ...present, specs: [], target: { count: 0 }, warm: 0, instances: byPart.get(undefined) ?? [] };
  plans.unshift([strays, plan(strays, [])]);

  const spare = spareCapacity({ ...split, scope: present });
  const isShort = spare < -ROUNDING_NOISE || plans.some(([, { deploy }]) => deploy.length > 0);
  const limit = removalLimit(spare);
  return plans.map(([scope, each]) => [
    scope,
    { ...limit(each, split.capacityOf, spare >= -ROUNDING_NOISE), refill: isShort ? [] : each.refill },
  ]);
}

/** The ready capacity that one site's target asks for. */
type SiteNeed = Pick<Split, 'floor' | 'capacityOf'> & { scope: ServiceState };

function spareCapacity({ scope, floor, capacityOf }: SiteNeed): number {
  return sum(readyAmong(scope).map(capacityOf)) - floor;
}

/** Returns a function that amends plans, so that between them they remove at most `spare` of ready capacity. */
function removalLimit(spare: number): (plan: Plan, capacityOf: Split['capacityOf'], mayUnreadyGo: boolean) => Plan {
  let left = spare;
  return (plan, capacityOf, mayUnreadyGo) => {
    const mayLeave = (instance: Instance): boolean => {
      if (instance.state !== 'ready') return instance.state !== 'unready' || mayUnreadyGo;
      if (left - capacityOf(instance) < -ROUNDING_NOISE) return false;
      left -= capacityOf(instance);
      return true;
    };
    return { ...plan, remove: plan.remove.filter(mayLeave), park: plan.park.filter(mayLeave) };
  };
}

/**
 * Each site is planned alone, so one would shed instances while another is still starting their successors. This
 * returns a function that amends their plans, so that all sites together keep the capacity of all their targets.
 */
export function removalLimitOver(sites: readonly SiteNeed[]): (site: SiteNeed, plan: Plan) => Plan {
  const lacking = sites.filter((site) => spareCapacity(site) < -ROUNDING_NOISE);
  const limit = removalLimit(sum(sites.map(spareCapacity)));
  return (site, plan) => limit(plan, site.capacityOf, !lacking.some((other) => other !== site));
}
