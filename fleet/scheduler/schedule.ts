import { type Decision, LONGEST_REASON } from '../../lib/model/decision.ts';
import type { Instance } from '../../lib/model/instance.ts';
import { asServed, isSpared } from '../state/index.ts';
import { isSpilled, type SiteAllocation } from './allocate.ts';
import { chooseBuilds, type SiteChoice } from './builds.ts';
import { type CausedOperation, type SiteMemo, withCauses } from './causes.ts';
import { contextOf, type ServiceContext } from './context.ts';
import { operationsOf, planSites, planWithData } from './operations.ts';
import { describeStuck, type Reasons, reasonsAt } from './reasons.ts';
import { isRolloutReady, outgoingOf } from './rollout-progress.ts';
import { type ServiceState, siteOf } from './service-state.ts';
import { readyBySite, type SiteRoute, siteRoutesOf } from './site-routes.ts';
import { allocationsOf, scopesBySite } from './site-targets.ts';
import { type ClusterSnapshot, Occupancy, type Operation } from './snapshot.ts';
import { isSplit } from './split.ts';
import { scopesWithData } from './stateful.ts';
import { type Weights, weightsOf } from './weights.ts';

/** The cluster, and the services to plan. */
export interface Round {
  snapshot: ClusterSnapshot;
  /** In the order in which they get room. */
  services: Iterable<string>;
  /** Only a leader's plans have operations. */
  leads: boolean;
  /** Returns what the service's goal chose last, by site. */
  lastChoices?(service: string): ReadonlyMap<string, SiteChoice> | undefined;
  /** Returns the `memos` of the service's last plan. */
  lastMemos?(service: string): ReadonlyMap<string, SiteMemo> | undefined;
}

export interface ServicePlan {
  service: string;
  /** The steps to take, in order. There are none until every host has been heard from or given up on. */
  operations: CausedOperation[];
  /** By site, what the causes of the next plan go by. */
  memos: ReadonlyMap<string, SiteMemo>;
  /** What each site is to run, and where DNS is to send its clients. */
  allocations: SiteAllocation[];
  siteRoutes: Map<string, SiteRoute>;
  /** Undefined while all instances weigh the same. */
  weights: Weights | undefined;
  /** By site, for a service with a goal. */
  choices: Map<string, SiteChoice> | undefined;
  /** By site, why the plan is as it is. */
  reasons: Map<string, Reasons>;
  /** Why the service will have fewer instances than it should, or keep some that should go. */
  shortfall: string | undefined;
  /** The IDs of the instances that serve only until they are replaced. */
  outgoing: string[];
  /** Whether the new instances of a running rollout's step are ready. */
  isStepReady: boolean;
  /** Whether room that another service frees could be of use to this one. */
  awaitsRoom: boolean;
  /** When a wait ends, so that the service must be planned again though nothing has changed. */
  retryAt: number | undefined;
}

// A boot for the pool would slow the first clients of the instance that has just left it.
const REFILL_AFTER_MS = 100;

/** Plans the services and changes nothing, so a call is also a dry run. `now` is in monotonic milliseconds. */
export function schedule(round: Round, now: number): ServicePlan[] {
  const { snapshot, services, leads } = round;
  const occupancy = new Occupancy(snapshot);
  const mayAct = leads && snapshot.hosts.settled;
  return Array.from(services, (name) => {
    const planned = planService(name, contextOf(snapshot, name, now, occupancy), round, mayAct);
    for (const operation of planned.operations) occupancy.book(operation);
    return planned;
  });
}

function planService(
  service: string,
  context: ServiceContext,
  { lastChoices, lastMemos }: Round,
  mayAct: boolean,
): ServicePlan {
  const { snapshot, now, entry, whole, data } = context;
  const { sites, hosts } = snapshot.catalogue;
  const allocations = allocationsOf(context);
  const unchosen = data ? scopesWithData(whole, data) : scopesBySite(context, allocations);
  const choices = data ? undefined : chooseBuilds(context, unchosen, lastChoices?.(service));
  const scopes = unchosen.map((scope) => {
    const builds = choices?.get(siteOf(scope))?.shares;
    return builds ? { ...scope, target: { ...scope.target, builds } } : scope;
  });
  const plans = data ? planWithData(context, scopes) : planSites(context, scopes);

  const failures = snapshot.failures.of(service);
  const refillAt = failures.lastSuccess + REFILL_AFTER_MS;
  const mustWait = refillAt > now && plans.some(([, { refill }]) => refill.length > 0);
  const isAllowed = ({ goal, host, instance }: Operation): boolean =>
    instance ? goal === 'ready' || !isSpared(instance, hosts.get(host)) : goal === 'ready' || !mustWait;
  const isIncompatible = ({ host }: { host: string }): boolean => whole.hostNamed(host)?.incompatible === true;
  const wanted = plans.flatMap(operationsOf);
  const operations = mayAct ? wanted.filter((each) => isAllowed(each) && !isIncompatible(each)) : [];

  const leaving = new Set(operations.map(({ goal, instance }) => goal !== 'ready' && instance));
  const staying = ({ instances }: ServiceState): Instance[] => instances.filter((each) => !leaving.has(each));
  const served = asServed(staying(whole), (host) => whole.hostNamed(host)?.state !== 'unreachable');
  const weigh = (scope: ServiceState): [string, number][] =>
    entry ? [...weightsOf(entry, { ...scope, instances: staying(scope) }, snapshot.interval)] : [];
  const isWeighed = entry && !data && isSplit(entry) && whole.instances.length > 0;

  const outgoing = outgoingOf(context, scopes);
  const shortfalls = plans.flatMap(([{ site }, { shortfall }]) =>
    shortfall ? [site && sites.isDivided ? `At ${site}, ${shortfall}` : shortfall] : [],
  );
  const stuck = new Set([...outgoing, ...wanted.flatMap(({ instance }) => instance ?? [])].filter(isIncompatible));
  if (stuck.size > 0) shortfalls.push(describeStuck([...stuck]));
  // A rollout's end would give the old release its clients back, for as long as that cannot be stopped.
  const isHeld = entry?.rollout?.share === 1 && outgoing.some(isIncompatible);
  return {
    service,
    ...withCauses(context, { allocations, outgoing, operations }, lastMemos?.(service)),
    allocations,
    choices,
    siteRoutes: siteRoutesOf(allocations, readyBySite(served), sites),
    weights: isWeighed ? new Map(scopes.flatMap(weigh)) : undefined,
    reasons: new Map(allocations.map((own) => [own.site, reasonsAt(context, own, allocations, plans, operations)])),
    shortfall: shortfalls.join(' ') || undefined,
    outgoing: outgoing.map(({ id }) => id),
    isStepReady:
      mayAct && !isHeld && entry?.rollout?.state === 'running' && isRolloutReady(context, entry, scopes, outgoing),
    awaitsRoom: shortfalls.length > 0 || isSpilled(allocations) || data?.writers.length === 0,
    retryAt: mustWait ? refillAt : failures.nextRetry(now),
  };
}

/** Adds the plan's builds and reasons to a decision. The actions of an older plan are left out, as they are done. */
export function explained(
  decision: Decision,
  { reasons, choices, allocations }: ServicePlan,
  isNew: boolean,
): Decision {
  const { site, before, after } = decision;
  const { actions = [], allocation = [], room = [] } = reasons.get(site) ?? {};
  // Until every host has answered, a goal has only the choice that it made for an earlier count.
  const choice = choices?.get(site)?.target && choices.get(site);
  // A goal's own reason says where its instances go.
  const placement = choice ? [choice.reason] : isNew ? [...actions, ...room] : room;
  const reason = [decision.reason, ...allocation, ...placement].filter(Boolean).join(' ').slice(0, LONGEST_REASON);
  const runs = allocations.find((each) => each.site === site)?.count ?? after;
  return {
    ...decision,
    reason,
    ...(choice?.shares && { builds: choice.shares }),
    ...(before !== after && runs !== after && { runs }),
  };
}
