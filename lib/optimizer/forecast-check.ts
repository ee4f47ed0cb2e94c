import { toNumber } from '../model/fields.ts';
import { quote } from '../model/validate.ts';

export type CheckedForecast = { value: number } | { fault: string };

// A forecast past the service's maximum is merely capped. One that is a thousand times past both that and
// anything observed is a broken predictor, and obeying it would start every instance that is allowed.
const IMPLAUSIBLE_FACTOR = 1000;
const IMPLAUSIBLE_ANYWHERE = 1e11;

/** `plausible` is the larger of the observed demand and what the service can serve at its maximum. */
export function checkForecast(payload: unknown, plausible: number): CheckedForecast {
  if (payload === undefined) return { fault: 'The forecast was missing' };
  const value = toNumber(payload);
  if (Number.isNaN(value)) return { fault: `The forecast was ${quote(payload)}, not a number` };
  if (value < 0) return { fault: `The forecast was negative (${value})` };
  if (value > Math.min(IMPLAUSIBLE_FACTOR * plausible, IMPLAUSIBLE_ANYWHERE)) {
    return { fault: `The forecast was implausibly large (${value.toExponential(0)})` };
  }
  return { value };
}
