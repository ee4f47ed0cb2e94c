import { type Instance, isActive } from '../../lib/model/instance.ts';
import type { Service } from '../../lib/model/service.ts';
import { listed } from '../../lib/optimizer/placement.ts';
import { sum } from '../../lib/support/counts.ts';
import { keptBy, lentBy, type SiteAllocation } from './allocate.ts';
import type { ServiceContext } from './context.ts';
import type { Plan, ScopePlan } from './plan.ts';
import type { ServiceState } from './service-state.ts';
import { type Operation, siteOfOperation } from './snapshot.ts';

function tally(hosts: string[]): string {
  const groups = [...Map.groupBy(hosts, (host) => host)];
  return listed(
    groups.map(([host, { length }]) => `${length} on ${host}`),
    ', ',
  );
}

/** What the operations do to the instances that serve, in words. */
function describeOperations(operations: readonly Operation[], queuedAt: ServiceState['queuedAt']): string[] {
  if (operations.length === 0) return [];
  const hostsOf = (matches: (operation: Operation) => unknown): string[] =>
    operations.filter(matches).map(({ host }) => host);
  const reused = hostsOf(({ goal, instance }) => goal === 'ready' && instance);
  const added = hostsOf(({ goal, instance }) => goal === 'ready' && !instance);
  const removed = hostsOf(({ goal, instance }) => goal === 'gone' && instance && isActive(instance));
  const paused = hostsOf(({ goal, instance }) => goal === 'warm' && instance && isActive(instance));
  const queueing = [...new Set([...reused, ...added])].filter((host) => queuedAt?.has(host));
  const sentences = [
    queueing.length > 0 && `Requests queue on ${listed(queueing, ', ')}.`,
    reused.length > 0 && `Takes back ${reused.length} warm or draining.`,
    added.length > 0 && `Adds ${tally(added)}.`,
    removed.length > 0 && `Removes ${tally(removed)}.`,
    paused.length > 0 && `Pauses ${tally(paused)} into the warm pool.`,
  ];
  return sentences.filter((sentence) => sentence !== false);
}

/** For instances that should go, on hosts that get no commands. */
export function describeStuck(instances: readonly Instance[]): string {
  const hosts = listed([...new Set(instances.map(({ host }) => host))], ', ');
  return `${instances.length} cannot be removed until \`edgetide host add\` upgrades the agent on ${hosts}.`;
}

/** Why some instances have no host, or else which hosts were first in line and had no room. */
function describeRoom({ shortfall, passedOver }: Plan): string | undefined {
  return shortfall ?? (passedOver.length > 0 ? `Passed over: ${listed(passedOver, '; ')}.` : undefined);
}

/** Why a site runs another count than the `wanted` one of its clients. */
export function describeAllocation(
  own: SiteAllocation,
  all: readonly SiteAllocation[],
  wanted: number,
  { replicas }: Service,
): string[] {
  const { site, granted, away } = own;
  const places = Object.entries(away).map(([other, there]) => `${there} at ${other}`);
  const atHome = granted - sum(Object.values(away));
  const lent = lentBy(own, all);
  const kept = keptBy(own, all);
  const sentences = [
    granted < wanted && `The maximum of ${replicas.max} over all sites leaves it ${granted}.`,
    places.length > 0 && `The hosts of ${site} can hold ${atHome || 'none'}, so it runs ${places.join(' and ')}.`,
    lent > 0 && `Also runs ${lent} for other sites.`,
    kept > 0 && `The minimum of ${replicas.min} over all sites keeps ${kept} more here.`,
  ];
  return sentences.filter((sentence) => sentence !== false);
}

/** Sentences for a decision's reason. */
export interface Reasons {
  /** What this plan's operations do, which is said only once. */
  actions: string[];
  /** Why the site runs another count than its clients need. */
  allocation: string[];
  /** Which hosts had no room. */
  room: string[];
}

export function reasonsAt(
  { snapshot, entry, whole }: ServiceContext,
  own: SiteAllocation,
  all: readonly SiteAllocation[],
  plans: readonly ScopePlan[],
  operations: readonly Operation[],
): Reasons {
  const { site } = own;
  const service = entry && snapshot.targets.limited(entry.service);
  return {
    actions: describeOperations(
      operations.filter((each) => siteOfOperation(each) === site),
      whole.queuedAt,
    ),
    allocation: service ? describeAllocation(own, all, snapshot.targets.at(service, site).count, service) : [],
    room: plans.flatMap(([scope, planned]) => ((scope.site ?? site) === site && describeRoom(planned)) || []),
  };
}
