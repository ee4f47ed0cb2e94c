import { toNumber } from '../model/fields.ts';
import type { Spread } from '../model/spread.ts';
import { certainSpread } from '../model/spread.ts';
import { quote } from '../model/validate.ts';

const MOST_POINTS = 1000;
// Standard deviations above the mean of a normal distribution, and the chance of more.
const NORMAL = {
  deviations: [-3, -2, -1, -0.5, 0, 0.5, 1, 1.5, 2, 2.5, 3, 3.5, 4],
  chances: [0.9987, 0.9772, 0.8413, 0.6915, 0.5, 0.3085, 0.1587, 0.0668, 0.0228, 0.0062, 0.0013, 0.0002, 0],
};

function isOrdered(list: unknown, from: number, to: number): list is number[] {
  if (!Array.isArray(list) || list.length === 0 || list.length > MOST_POINTS) return false;
  const sign = Math.sign(to - from);
  return list.every(
    (value, i) =>
      Number.isFinite(value) && sign * (value - (i > 0 ? list[i - 1] : from)) >= 0 && sign * (to - value) >= 0,
  );
}

/** Reads a predictor's spread, which is a standard deviation or a table. Returns undefined for anything else. */
export function checkSpread(spread: unknown, forecast: number): Spread | undefined {
  if (spread === 0) return certainSpread(forecast);
  if (typeof spread === 'number') {
    const demands = NORMAL.deviations.map((deviation) => Math.max(forecast + deviation * spread, 0));
    return spread > 0 && Number.isFinite(spread) ? { demands, chances: NORMAL.chances } : undefined;
  }
  const { demands, chances, around } = Object(spread) as Record<string, unknown>;
  const isTable = isOrdered(demands, 0, Number.MAX_VALUE) && isOrdered(chances, 1, 0);
  if (!isTable || demands.length !== chances.length) return undefined;
  // A node after the predictor has changed the forecast, and the spread goes with it.
  const shift = Number.isFinite(around) ? forecast - Number(around) : 0;
  return { demands: shift === 0 ? demands : demands.map((demand) => Math.max(demand + shift, 0)), chances };
}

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
