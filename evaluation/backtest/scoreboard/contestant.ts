import { atStep, instanceCapacity } from '../../../lib/model/capacity.ts';
import { DEFAULT_SITE } from '../../../lib/model/events.ts';
import { type Decided, decide, type ScalingInput } from '../../../lib/optimizer/decide.ts';
import { type CheckedForecast, checkForecast } from '../../../lib/optimizer/forecast-check.ts';
import type { Policy } from '../../../lib/optimizer/size.ts';
import type { Counted } from '../replay.ts';
import type { ClosedRound, RawForecast } from './rounds.ts';

export interface Sizing {
  service: ScalingInput['service'];
  policy: Policy;
  /** The seconds for which a capacity that is a plain number counts. By default, it counts for each scored interval. */
  ratedFor?: number;
}

/** Returns the service as it is sized in an interval of that many seconds. */
export function serviceAt({ service, ratedFor }: Sizing, interval: number): Sizing['service'] {
  return atStep(service, ratedFor ?? interval, interval);
}

export interface Totals {
  /** In requests. */
  error: number;
  unserved: number;
  instanceSeconds: number;
  /** Scored intervals with no usable forecast. */
  missed: number;
}

const SILENT_AFTER = 3;
const noTotals = (): Totals => ({ error: 0, unserved: 0, instanceSeconds: 0, missed: 0 });

/** Checks a forecast that was made after the interval `counted`, as the optimizer would. */
export function checkRaw(forecast: RawForecast, sizing: Sizing | undefined, counted: Counted): CheckedForecast {
  if ('fault' in forecast) return forecast;
  const service = sizing && serviceAt(sizing, counted.interval);
  const most = service ? instanceCapacity(service, counted.interval) * service.replicas.max : Infinity;
  return checkForecast(forecast.payload, Math.max(most, counted.demand));
}

/** Scores one predictor, through an optimizer of its own that starts no instances. */
export class Contestant {
  totals: Totals = noTotals();
  /** Forecasts in a row that came after their round had closed. */
  late = 0;
  /** Why its latest forecast could not be used. */
  fault: string | undefined;
  readonly #sizing: Sizing | undefined;
  #absent = 0;
  #state: Decided['state'];
  #count = 0;

  constructor(sizing: Sizing | undefined) {
    this.#sizing = sizing;
  }

  get isSilent(): boolean {
    return this.#absent >= SILENT_AFTER;
  }

  noteForecast(inTime: boolean): void {
    this.#absent = 0;
    this.late = inTime ? 0 : this.late + 1;
  }

  reset(): void {
    this.totals = noTotals();
  }

  /** Returns the forecast if it was scored and usable. If not, observed demand stands in, as in the optimizer. */
  play(round: ClosedRound, forecast: RawForecast | undefined, isScored: boolean): number | null {
    const { demand, actual, interval } = round;
    if (!forecast) this.#absent++;
    const checked = forecast && checkRaw(forecast, this.#sizing, round);
    if (checked) this.fault = 'fault' in checked ? checked.fault : undefined;
    this.#size(round, forecast);
    if (!isScored || actual === undefined) return null;

    const usable = checked && 'value' in checked ? checked.value : null;
    if (usable === null) this.totals.missed++;
    this.totals.error += Math.abs((usable ?? demand) - actual);
    if (!this.#sizing) return usable;
    const capacity = instanceCapacity(serviceAt(this.#sizing, interval), interval);
    this.totals.unserved += Math.max(actual - this.#count * capacity, 0);
    this.totals.instanceSeconds += this.#count * interval;
    return usable;
  }

  #size({ time, interval, demand }: ClosedRound, forecast: RawForecast | undefined): void {
    if (!this.#sizing) return;
    const { policy } = this.#sizing;
    const service = serviceAt(this.#sizing, interval);
    const current = this.#count;
    const situation = { service, site: DEFAULT_SITE, interval, current, ready: current, asleep: false, demand };
    const input = forecast ?? { payload: undefined };
    const { decision, state } = decide(this.#state, input, situation, policy, time);
    this.#state = state;
    this.#count = decision.after;
  }
}
