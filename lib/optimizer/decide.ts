import type { Rated } from '../model/capacity.ts';
import { instanceCapacity, instancesForMix, isMix, learns, mixOf, scalesOnCpu } from '../model/capacity.ts';
import type { Decision } from '../model/decision.ts';
import type { Service } from '../model/service.ts';
import { idleSeconds, withinLimits } from '../model/service.ts';
import type { Spread } from '../model/spread.ts';
import { formatNumber } from '../model/units.ts';
import { describeHold } from './damping.ts';
import { checkForecast, checkSpread } from './forecast-check.ts';
import { DEFAULT_GOAL } from './goal.ts';
import { follow } from './load/follow.ts';
import type { Load, Terms } from './load/meter.ts';
import { describeFollowed } from './load/reasons.ts';
import type { Policy, Sized, SizingState } from './size.ts';
import { size } from './size.ts';
import { shownDemand } from './sizing.ts';

/** What changes when a decision is for the clients of one site among several. */
interface AtSite {
  /** No other site wants an instance, so zero here would put the service to sleep. */
  keepsAwake: boolean;
  has(host: string): boolean;
}

// A forecast that decays towards zero never gets there, and must not keep an instance at a site that nobody uses.
const LEAST_LOAD_AT_SITE = 0.5;

/** The facts about one service that a decision rests on. */
export interface ScalingInput {
  service: Pick<Service, 'name' | 'replicas' | 'goal'> & Rated;
  site: string;
  atSite?: AtSite;
  /** In seconds. */
  interval: number;
  /** The target in force. */
  current: number;
  /** The instances that are ready now. They are assumed to have served the last interval. */
  ready: number;
  /** The service has scaled to zero, and only a lookup wakes it. */
  asleep: boolean;
  /** The demand of the last interval, or null after a gap. */
  demand: number | null;
  /** The part of `demand` that came from lookups with no connection after them. */
  unbacked?: number;
  /** Set for a service with no `capacity`, whose count follows its load. */
  following?: { load: Load; terms: Terms };
}

/** The predictor's unchecked message, the reason why no forecast came, the demand of a burst, or word of a new load. */
export type ForecastInput =
  { payload: unknown; spread?: unknown } | { fault: string } | { burst: number } | { isLoad: true };

export interface Decided {
  decision: Decision;
  state: SizingState | undefined;
  /** Why observed demand took the forecast's place. */
  fault?: string;
}

/** Returns the limits of this decision. A forecast never takes a service to zero or wakes it; only its use does. */
export function limitsOf({ service: { replicas }, asleep, atSite }: ScalingInput): Pick<Service, 'replicas'> {
  const least = atSite?.keepsAwake === false ? 0 : 1;
  return { replicas: asleep ? { min: 0, max: 0 } : { min: Math.max(replicas.min, least), max: replicas.max } };
}

interface Basis {
  /** Per interval; null if nothing is known. */
  load: number | null;
  forecast: number | null;
  /** What the load is, as the start of a sentence. */
  basis: string;
  spread?: Spread;
  remark?: string;
  fault?: string;
}

function loadOf(input: ForecastInput, { service, demand, atSite }: ScalingInput, capacity: number): Basis {
  if ('burst' in input) return { load: input.burst, forecast: null, basis: 'A burst of' };
  if ('isLoad' in input) return { load: null, forecast: null, basis: 'A forecast' };
  const plausible = learns(service) ? Infinity : Math.max(capacity * service.replicas.max, demand ?? 0);
  const checked = 'fault' in input ? input : checkForecast(input.payload, plausible);
  if ('fault' in checked) {
    const { fault } = checked;
    return { load: demand, forecast: null, basis: `${fault}, so observed demand`, fault };
  }
  const given = 'spread' in input ? (input.spread ?? undefined) : undefined;
  const spread = given === undefined ? undefined : checkSpread(given, checked.value);
  const remark = given !== undefined && !spread ? 'Its spread is not valid, and is left out.' : undefined;
  return {
    load: atSite && checked.value < LEAST_LOAD_AT_SITE ? 0 : checked.value,
    forecast: checked.value,
    basis: 'Forecast',
    spread,
    remark,
  };
}

/** Works out the count of a service with no `capacity`. `expected` is the forecast in force, per interval. */
function byLoad(
  state: SizingState | undefined,
  expected: number | undefined,
  facts: ScalingInput & { load: Load; terms: Terms },
  policy: Policy,
  now: number,
): { count: number; state: SizingState; reasons: (string | undefined)[] } {
  const { service, load, terms, current, interval } = facts;
  const base = Math.max(service.replicas.min, policy.core?.count ?? 0);
  // Clients whose site has no instance yet show only in its forecast. Every build of a mix gets an instance.
  const forClients = expected ? Math.max(mixOf(service, interval).length, 1) : 0;
  const { replicas } = limitsOf(facts);
  const limits = { min: withinLimits(Math.max(base, forClients), { replicas }), max: replicas.max };
  const question = { load, terms, forecast: expected && expected / interval, limits, current, now };
  const followed = follow(state?.following, question, policy);
  const { count, useful } = followed;
  const isLimited = useful > limits.max || useful < base;
  const limit = isLimited ? describeLimit(useful, withinLimits(useful, { replicas: limits }), service) : undefined;
  const reasons = [...describeFollowed(followed, question), limit];
  return { count, state: { following: followed.state, forecast: expected }, reasons };
}

export function decide(
  state: SizingState | undefined,
  input: ForecastInput,
  facts: ScalingInput,
  asked: Policy,
  now: number,
): Decided {
  const { atSite } = facts;
  const policy = asked.core && atSite?.has(asked.core.host) === false ? { ...asked, core: undefined } : asked;
  const { service, site, current, ready, demand, unbacked = 0 } = facts;
  const { core, damping } = policy;
  const capacity = instanceCapacity(service, facts.interval);
  const { load, forecast, basis, spread, remark, fault } = loadOf(input, facts, capacity);
  const limits = limitsOf(facts);

  const reasons: (string | undefined)[] = [];
  const held = withinLimits(current, limits);
  let after = held;
  let nextState = state;
  if (facts.asleep) {
    reasons.push('Asleep until the next lookup.');
    nextState = undefined;
  } else if (facts.following) {
    const expected = 'isLoad' in input || 'burst' in input ? state?.forecast : (load ?? undefined);
    const followed = byLoad(state, expected, { ...facts, ...facts.following }, policy, now);
    [after, nextState] = [followed.count, followed.state];
    reasons.push(fault && `${fault}.`, ...followed.reasons);
  } else if (learns(service)) {
    reasons.push(`It states no capacity, and its load is not known. Holds at ${after}.`);
  } else if (load === null) {
    reasons.push(`${basis} would be used, but there is none. Holds at ${after}.`);
  } else {
    const served = demand === null || 'burst' in input ? undefined : { demand: demand - unbacked, ready };
    // Every build of a mix gets an instance, but not at a site that has no clients.
    const hasMix = isMix(service.use) && (!atSite || load > 0);
    const least = hasMix ? instancesForMix(mixOf(service, facts.interval), load) : undefined;
    const sized = size(state, { load, spread, capacity, least, limits: limits.replicas, current, served, now }, policy);
    after = 'burst' in input ? Math.max(sized.count, held) : sized.count;
    nextState = sized.state;
    reasons.push(
      `${basis} ${scalesOnCpu(service) ? `${Math.ceil(shownDemand(load))} millicores` : shownDemand(load)} needs ${sized.needed} at ${formatNumber(capacity)} each${least ? ', with every build of the mix serving its own share' : ''}${describeGoal(sized, policy)}.`,
    );
    reasons.push(remark, describeLimit(sized.needed, sized.limited, service), damping && describeHold(sized, damping));
  }

  const reason = reasons.filter(Boolean).join(' ');
  const decision = { service: service.name, site, time: now, demand, forecast, before: current, after, reason };
  return { decision: core ? { ...decision, core } : decision, state: nextState, ...(fault && { fault }) };
}

function describeGoal({ headRoom }: Sized, { goal = DEFAULT_GOAL }: Policy): string {
  if (headRoom === undefined) return '';
  const busy = `each likely to be busy ${formatNumber(100 / headRoom)}% of the time or more`;
  return ` to leave ${formatNumber(goal * 100)}% unserved (${busy})`;
}

function describeLimit(needed: number, count: number, service: ScalingInput['service']): string | undefined {
  if (count === needed) return undefined;
  if (count < needed) return `Capped at the maximum of ${count}.`;
  if (count === service.replicas.min) return `Raised to the minimum of ${count}.`;
  return count === 1
    ? `Keeps 1 until it is unused for ${idleSeconds(service)} s.`
    : `Raised to the core base of ${count}.`;
}
