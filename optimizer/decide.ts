import type { CorePin, Decision, Target } from '../model/decision.ts';
import { idleSeconds, type Service, withinLimits } from '../model/service.ts';
import { capacityPerInterval, formatNumber } from '../model/units.ts';
import { type Damping, type DampingState, damp } from './damping.ts';
import { checkForecast } from './forecast-check.ts';
import { type Candidate, describePlacement } from './placement.ts';
import { instancesFor, shownDemand } from './sizing.ts';

export interface Policy {
  damping?: Damping;
  core?: CorePin;
}

/** The facts about one service that a decision rests on. */
export interface Situation {
  service: Pick<Service, 'name' | 'capacity' | 'replicas'>;
  site: string;
  /** In seconds. */
  interval: number;
  /** The target in force. */
  current: number;
  /** It is at zero, and only a lookup starts it. */
  asleep: boolean;
  /** In the last interval; null after a gap. */
  demand: number | null;
  /** At least the hosts that matter to placing `target`. */
  hostsFor(target: Target): readonly Candidate[];
}

/** Whatever the predictor sent, unchecked; or the words for why there is nothing; or the demand of a burst. */
export type ForecastInput = { payload: unknown } | { fault: string } | { burst: number };

export interface Outcome {
  decision: Decision;
  state: DampingState | undefined;
}

/** Use, not the forecast, takes a service to zero and back. */
export function limitsOf({ service: { replicas }, asleep }: Situation): Pick<Service, 'replicas'> {
  return { replicas: asleep ? { min: 0, max: 0 } : { min: Math.max(replicas.min, 1), max: replicas.max } };
}

interface Load {
  /** Per interval; null if nothing is known. */
  load: number | null;
  forecast: number | null;
  /** What the load is, as the start of a sentence. */
  basis: string;
}

function loadOf(input: ForecastInput, { service, demand }: Situation, capacity: number): Load {
  if ('burst' in input) return { load: input.burst, forecast: null, basis: 'A burst of' };
  const plausible = Math.max(capacity * service.replicas.max, demand ?? 0);
  const checked = 'fault' in input ? input : checkForecast(input.payload, plausible);
  if ('value' in checked) return { load: checked.value, forecast: checked.value, basis: 'Forecast' };
  return { load: demand, forecast: null, basis: `${checked.fault}, so observed demand` };
}

export function decide(
  state: DampingState | undefined,
  input: ForecastInput,
  situation: Situation,
  { core, damping }: Policy,
  now: number,
): Outcome {
  const { service, site, current, demand } = situation;
  const capacity = capacityPerInterval(service.capacity, situation.interval);
  const { load, forecast, basis } = loadOf(input, situation, capacity);
  const limits = limitsOf(situation);

  const reasons: (string | undefined)[] = [];
  const held = withinLimits(current, limits);
  let after = held;
  let nextState = state;
  if (situation.asleep) {
    reasons.push('Asleep until the next lookup.');
    nextState = undefined;
  } else if (load === null) {
    reasons.push(`${basis} would be used, but there is none. Holds at ${after}.`);
  } else {
    const needed = instancesFor(load, capacity);
    after = withinLimits(Math.max(needed, core?.count ?? 0), limits);
    reasons.push(`${basis} ${shownDemand(load)} needs ${needed} at ${formatNumber(capacity)} each.`);
    reasons.push(describeLimit(needed, after, service));
    if (damping) {
      const need = { count: after, demand: load, capacity, current: held, max: limits.replicas.max, now };
      const damped = damp(state, need, damping);
      ({ count: after, state: nextState } = damped);
      reasons.push(damped.note);
    }
    if ('burst' in input) after = Math.max(after, held);
  }

  const target = { count: after, core };
  reasons.push(...describePlacement(target, situation.hostsFor(target)));
  const reason = reasons.filter(Boolean).join(' ');
  const decision = { service: service.name, site, time: now, demand, forecast, before: current, after, reason };
  return { decision: core ? { ...decision, core } : decision, state: nextState };
}

function describeLimit(needed: number, count: number, service: Situation['service']): string | undefined {
  if (count === needed) return undefined;
  if (count < needed) return `Capped at the maximum of ${count}.`;
  if (count === service.replicas.min) return `Raised to the minimum of ${count}.`;
  return count === 1
    ? `Keeps 1 until it is unused for ${idleSeconds(service)} s.`
    : `Raised to the core base of ${count}.`;
}
