import { instanceCapacity } from '../../lib/model/capacity.ts';
import type { Decision } from '../../lib/model/decision.ts';
import { LONGEST_REASON } from '../../lib/model/decision.ts';
import type { Instance, InstanceSpec } from '../../lib/model/instance.ts';
import { isActive } from '../../lib/model/instance.ts';
import { siteOfHost } from '../../lib/model/site.ts';
import { roomOn } from '../../lib/optimizer/host-room.ts';
import type { ServiceEntry } from '../state/index.ts';
import { asServed, inForce, isSpared, specOn, specsOf, stopsFirstIn } from '../state/index.ts';
import type { SiteAllocation } from './allocate.ts';
import { isSpilled } from './allocate.ts';
import type { SiteChoice } from './builds.ts';
import { chooseBuilds } from './builds.ts';
import type { Part } from './parts.ts';
import { partsOf } from './parts.ts';
import type { ScopePlan } from './plan.ts';
import { plan } from './plan.ts';
import type { Reasons } from './reasons.ts';
import { describeStuck, reasonsAt } from './reasons.ts';
import { isStepReady, sidesOf } from './rollout-sides.ts';
import type { ServiceState } from './service-state.ts';
import { isWanted, siteOf } from './service-state.ts';
import type { Flow } from './site-routes.ts';
import { flowsOf, readyBySite } from './site-routes.ts';
import { allocationsOf, scopesBySite } from './site-survey.ts';
import type { ClusterSnapshot, Operation } from './snapshot.ts';
import { Occupancy } from './snapshot.ts';
import { handOver, isSplit, planSplit, splitOf } from './split.ts';
import { scopesWithData } from './stateful.ts';
import { stopFirst } from './stop-first.ts';
import type { Survey } from './survey.ts';
import { survey, wholeService } from './survey.ts';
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
  choices?: ReadonlyMap<string, ReadonlyMap<string, SiteChoice>>;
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
export function schedule({ snapshot, services, leads, choices }: Round, now: number): ServicePlan[] {
  const occupancy = new Occupancy(snapshot);
  const mayAct = leads && snapshot.hosts.settled;
  return Array.from(services, (name) => {
    const planned = planService(name, survey(snapshot, name, now, occupancy), choices?.get(name), mayAct);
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

/** Plans each site by itself, and then holds back what would leave the whole service short, or above its count. */
function planSites(found: Survey, scopes: readonly ServiceState[]): ScopePlan[] {
  const { snapshot, now, entry, whole } = found;
  const each = entry ? instanceCapacity(inForce(entry).service, snapshot.interval) : 1;
  const sites = scopes.map((scope) => {
    const split = entry && splitOf(entry, scope, snapshot.interval);
    const { floor = scope.target.count * each, capacityOf = (): number => each } = split ?? {};
    return { scope, split, floor, capacityOf };
  });
  const amend = handOver(sites);
  const plans = sites.flatMap((site) => {
    const { scope, split } = site;
    const parts: ScopePlan[] = split
      ? planSplit(split, scope, found.viewFor(scope), now)
      : [[scope, plan(scope, found.candidatesFor(scope))]];
    return parts.map(([part, planned]): ScopePlan => [part, amend(site, planned)]);
  });
  if (!entry || !stopsFirstIn(entry)) return plans;
  const present = whole.instances.filter(({ host }) => whole.hostNamed(host)?.state !== 'unreachable');
  return stopFirst(plans, present, (instance) => makesRoom(found, instance, whole));
}

/** Every instance but another writer's holds up a start, even on a host that is out of reach. */
function planWithData(found: Survey, scopes: readonly ServiceState[]): ScopePlan[] {
  return scopes.flatMap((scope) => {
    const others = scopes.slice(0, -1).flatMap((home) => (home === scope ? [] : home.instances));
    const present = found.whole.instances.filter((instance) => !others.includes(instance));
    const planned = plan(scope, found.candidatesFor(scope));
    return stopFirst([[scope, planned]], present, (instance) => makesRoom(found, instance, scope));
  });
}

/** Whether the instance's host could run the scope's present release in its place. */
function makesRoom({ whole, occupancy }: Survey, instance: Instance, scope: ServiceState): boolean {
  const host = whole.hostNamed(instance.host);
  const spec = specOn(host, scope.specs);
  const others = occupancy.residents(instance.host, instance.service).filter(({ id }) => id !== instance.id);
  return !!host && !!spec && roomOn(host, others, spec).room > 0;
}

function operationsOf([{ specs, hostNamed }, { takeBack, deploy, remove, park, refill }]: ScopePlan): Operation[] {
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

/** The active instances that no part of the target wants. */
function outgoingOf({ snapshot, entry, whole, data }: Survey, scopes: readonly ServiceState[]): Instance[] {
  // A stateful service is never split, and its scopes alone know which host it must stay on.
  const parts = scopes.flatMap((scope): Pick<Part, 'specs'>[] =>
    entry && !data && isSplit(entry, scope.target) ? partsOf(inForce(entry), scope, snapshot.interval) : [scope],
  );
  return whole.instances.filter(
    (each) => isActive(each) && !parts.some(({ specs }) => isWanted(each, specs, whole.hostNamed(each.host))),
  );
}

/** A service that stops first has no sides, and its one step is ready once every instance has been replaced. */
function isRolloutReady(
  { snapshot, whole }: Survey,
  entry: ServiceEntry,
  scopes: readonly ServiceState[],
  outgoing: readonly Instance[],
): boolean {
  if (!stopsFirstIn(entry)) {
    return scopes.every((scope) => {
      const sides = sidesOf(entry, scope, snapshot.interval);
      return !sides || isStepReady(sides, scope);
    });
  }
  const active = whole.instances.filter((each) => isActive(each) && whole.hostNamed(each.host)?.state === 'up');
  return (
    active.length >= whole.target.count && active.every((each) => each.state === 'ready' && !outgoing.includes(each))
  );
}

/** The most instances that one release runs. A rollout runs more than the target by design, but neither side does. */
export function countRunning(snapshot: ClusterSnapshot, entry: ServiceEntry): number {
  const { instances, hostNamed, specs } = wholeService(snapshot, entry.service.name);
  const base = entry.rollout?.state === 'running' ? entry.rollout.base : undefined;
  const count = (wanted: readonly InstanceSpec[]): number =>
    // One spec at a time, since `isWanted` takes several for a list, of which a host runs only the first. A mix runs all.
    instances.filter((each) => isActive(each) && wanted.some((spec) => isWanted(each, [spec], hostNamed(each.host))))
      .length;
  return Math.max(count(specs), base ? count(specsOf(base)) : 0);
}

/** Adds the plan's builds and reasons to a decision. An older plan's actions were told of when it was made. */
export function explained(
  decision: Decision,
  { reasons, choices, allocations }: ServicePlan,
  isNew: boolean,
): Decision {
  const { site, before, after } = decision;
  const { actions = [], allocation = [], room = [] } = reasons.get(site) ?? {};
  const choice = choices?.get(site);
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
