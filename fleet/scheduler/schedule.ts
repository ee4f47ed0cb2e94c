import type { Decision } from '../../lib/model/decision.ts';
import { LONGEST_REASON } from '../../lib/model/decision.ts';
import type { Instance } from '../../lib/model/instance.ts';
import { asServed, isSpared } from '../state/index.ts';
import type { SiteAllocation } from './allocate.ts';
import { isSpilled } from './allocate.ts';
import type { SiteChoice } from './builds.ts';
import { chooseBuilds } from './builds.ts';
import { operationsOf, planSites, planWithData } from './operations.ts';
import type { Reasons } from './reasons.ts';
import { describeStuck, reasonsAt } from './reasons.ts';
import { isRolloutReady, outgoingOf } from './rollout-progress.ts';
import type { ServiceState } from './service-state.ts';
import { siteOf } from './service-state.ts';
import type { Flow } from './site-routes.ts';
import { flowsOf, readyBySite } from './site-routes.ts';
import { allocationsOf, scopesBySite } from './site-survey.ts';
import type { ClusterSnapshot, Operation } from './snapshot.ts';
import { Occupancy } from './snapshot.ts';
import { isSplit } from './split.ts';
import { scopesWithData } from './stateful.ts';
import type { Survey } from './survey.ts';
import { survey } from './survey.ts';
import type { Weights } from './weights.ts';
import { weightsOf } from './weights.ts';

/** The cluster, and the services to plan. */
export interface Round {
  snapshot: ClusterSnapshot;
  /** Earlier ones get room first. */
  services: Iterable<string>;
  /** Only a leader's plans have operations. */
  leads: boolean;
  /** By service and site, what a goal chose last. */
  lastChoices?(service: string): ReadonlyMap<string, SiteChoice> | undefined;
}

export interface ServicePlan {
  service: string;
  /** In order. There are none until every host has been heard from or given up on. */
  operations: Operation[];
  /** What each site is to run, and where DNS is to send its clients. */
  allocations: SiteAllocation[];
  flows: Map<string, Flow>;
  /** Undefined while all its instances count the same. */
  weights: Weights | undefined;
  /** By site, for a service with a goal. */
  choices: Map<string, SiteChoice> | undefined;
  /** By site, why the plan is as it is. */
  reasons: Map<string, Reasons>;
  /** Why it will have fewer instances than it should, or keep some that should go. */
  shortfall: string | undefined;
  /** The IDs of the instances that serve only until they are replaced. */
  outgoing: string[];
  /** Whether the new instances of a running rollout's step are ready. */
  isStepReady: boolean;
  /** Whether room that another service frees could be of use to it. */
  awaitsRoom: boolean;
  /** When a wait ends, so that it must be planned again though nothing has changed. */
  retryAt: number | undefined;
}

// A boot for the pool would slow the first clients of the instance that has just left it.
const REFILL_AFTER_MS = 100;

/** Plans the services. It changes nothing, so it is also a dry run. `now` is in monotonic milliseconds. */
export function schedule({ snapshot, services, leads, lastChoices }: Round, now: number): ServicePlan[] {
  const occupancy = new Occupancy(snapshot);
  const mayAct = leads && snapshot.hosts.settled;
  return Array.from(services, (name) => {
    const planned = planService(name, survey(snapshot, name, now, occupancy), lastChoices?.(name), mayAct);
    for (const operation of planned.operations) occupancy.book(operation);
    return planned;
  });
}

function planService(
  service: string,
  found: Survey,
  earlier: ReadonlyMap<string, SiteChoice> | undefined,
  mayAct: boolean,
): ServicePlan {
  const { snapshot, now, entry, whole, data } = found;
  const { sites, hosts } = snapshot.catalogue;
  const allocations = allocationsOf(found);
  const unchosen = data ? scopesWithData(whole, data) : scopesBySite(found, allocations);
  const choices = data ? undefined : chooseBuilds(found, unchosen, earlier);
  const scopes = unchosen.map((scope) => {
    const builds = choices?.get(siteOf(scope))?.shares;
    return builds ? { ...scope, target: { ...scope.target, builds } } : scope;
  });
  const plans = data ? planWithData(found, scopes) : planSites(found, scopes);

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

  const outgoing = outgoingOf(found, scopes);
  const shortfalls = plans.flatMap(([{ site }, { shortfall }]) =>
    shortfall ? [site && sites.isDivided ? `At ${site}, ${shortfall}` : shortfall] : [],
  );
  const stuck = new Set([...outgoing, ...wanted.flatMap(({ instance }) => instance ?? [])].filter(isIncompatible));
  if (stuck.size > 0) shortfalls.push(describeStuck([...stuck]));
  // A rollout's end would give the old release its clients back, for as long as that cannot be stopped.
  const isHeld = entry?.rollout?.share === 1 && outgoing.some(isIncompatible);
  return {
    service,
    operations,
    allocations,
    choices,
    flows: flowsOf(allocations, readyBySite(served), sites),
    weights: isWeighed ? new Map(scopes.flatMap(weigh)) : undefined,
    reasons: new Map(allocations.map((own) => [own.site, reasonsAt(found, own, allocations, plans, operations)])),
    shortfall: shortfalls.join(' ') || undefined,
    outgoing: outgoing.map(({ id }) => id),
    isStepReady:
      mayAct && !isHeld && entry?.rollout?.state === 'running' && isRolloutReady(found, entry, scopes, outgoing),
    awaitsRoom: shortfalls.length > 0 || isSpilled(allocations) || data?.writers.length === 0,
    retryAt: mustWait ? refillAt : failures.nextRetry(now),
  };
}

/** Adds the plan's builds and reasons to a decision. An older plan's actions were told of when it was made. */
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
