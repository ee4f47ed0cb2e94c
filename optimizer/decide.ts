import type { CorePin, Decision } from '../model/decision.ts';
import { type Service, withinLimits } from '../model/service.ts';
import { capacityPerInterval, formatNumber } from '../model/units.ts';
import { type Damping, type DampingState, damp } from './damping.ts';
import { checkForecast } from './forecast-check.ts';
import { type Candidate, describePlacement, place } from './placement.ts';
import { instancesFor, shownDemand, withoutTail } from './sizing.ts';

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
  /** In the last interval; null after a gap. */
  demand: number | null;
  hosts: readonly Candidate[];
}

/** Whatever the predictor sent, unchecked; or the words for why there is nothing. */
export type ForecastInput = { payload: unknown } | { fault: string };

export interface Outcome {
  decision: Decision;
  state: DampingState | undefined;
}

export function decide(
  state: DampingState | undefined,
  input: ForecastInput,
  situation: Situation,
  policy: Policy,
  now: number,
): Outcome {
  const { service, site, current, demand } = situation;
  const capacity = capacityPerInterval(service.capacity, situation.interval);
  const plausible = Math.max(capacity * service.replicas.max, demand ?? 0);
  const checked = 'fault' in input ? input : checkForecast(input.payload, plausible);
  const forecast = 'value' in checked ? checked.value : null;
  const load = forecast === null ? demand : withoutTail(forecast, demand, capacity);
  const basis = 'fault' in checked ? `${checked.fault}, so observed demand` : 'Forecast';

  const reasons: (string | undefined)[] = [];
  let after = withinLimits(current, service);
  let nextState = state;
  if (load === null) {
    reasons.push(`${basis} would be used, but there is none. Holds at ${after}.`);
  } else {
    const needed = instancesFor(load, capacity);
    after = withinLimits(Math.max(needed, policy.core?.count ?? 0), service);
    reasons.push(`${basis} ${shownDemand(load)} needs ${needed} at ${formatNumber(capacity)} each.`);
    reasons.push(describeLimit(needed, after, service.replicas.min));
    if (policy.damping) {
      const { max } = service.replicas;
      const need = { count: after, demand: load, capacity, current: withinLimits(current, service), max, now };
      const damped = damp(state, need, policy.damping);
      ({ count: after, state: nextState } = damped);
      reasons.push(damped.note);
    }
  }

  const { core } = policy;
  reasons.push(...describePlacement(place({ count: after, core }, situation.hosts)));
  const reason = reasons.filter(Boolean).join(' ');
  const decision = { service: service.name, site, time: now, demand, forecast, before: current, after, reason };
  return { decision: core ? { ...decision, core } : decision, state: nextState };
}

function describeLimit(needed: number, count: number, min: number): string | undefined {
  if (count < needed) return `Capped at the maximum of ${count}.`;
  if (count > needed)
    return count === min ? `Raised to the minimum of ${count}.` : `Raised to the core base of ${count}.`;
  return undefined;
}
