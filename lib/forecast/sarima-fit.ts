import Arima from 'arima';
import { forecastAr1 } from './sarima-ar1.ts';
import { difference, largestMagnitude, meanOf, undoDifferences } from './sarima-differences.ts';
import type { SarimaOrder } from './sarima-order.ts';
import type { FitRequest, FitResult } from './sarima-pool.ts';

const METHOD = { exactLikelihood: 0, conditionalSquares: 1 };
const OPTIMIZER = { bfgs: 5, limitedBfgs: 6 };
/** `arima` does not report a failed search; it forecasts from nonsense. Another search often succeeds. */
const ATTEMPTS = [
  { method: METHOD.exactLikelihood, optimizer: OPTIMIZER.bfgs },
  { method: METHOD.exactLikelihood, optimizer: OPTIMIZER.limitedBfgs },
  { method: METHOD.conditionalSquares, optimizer: OPTIMIZER.bfgs },
];
const WILD_FACTOR = 2;

/** Blocks for up to seconds: call it only in the worker. The samples must not be constant. */
export function fitSarima({ samples, order, steps }: FitRequest): FitResult {
  const { p, d, q, P, D, Q, m } = order;
  if (p === 1 && q + P + Q === 0) {
    const changes = forecastAr1(difference(samples, order), d + D === 0, steps);
    return { values: undoDifferences(samples, order, changes) };
  }
  // The optimizer's steps suit values near 1, and the model is the same at any scale.
  const mean = meanOf(samples);
  const scale = Math.sqrt(meanOf(samples.map((value) => (value - mean) ** 2)));
  const scaled = samples.map((value) => (value - mean) / scale);
  for (const attempt of ATTEMPTS) {
    const model = new Arima({ p, d, q, P, D, Q, s: m, ...attempt, verbose: false }).train(scaled);
    const [values, [variance = Number.NaN]] = model.predict(steps);
    model.destroy();
    if (isPlausible(scaled, order, values, variance)) return { values: values.map((value) => mean + value * scale) };
  }
  return { failure: 'the fit gave a wild value' };
}

/**
 * A sound fit errs no more than a model with no AR or MA terms, and foresees no change far beyond those it has seen.
 * Judging changes, not levels, lets a trend run on. `samples` has mean 0. A NaN fails every comparison.
 */
export function isPlausible(samples: number[], order: SarimaOrder, forecast: number[], variance: number): boolean {
  const changes = difference(samples.concat(forecast), order);
  const seen = changes.slice(0, -forecast.length);
  return (
    variance >= 0 &&
    variance <= WILD_FACTOR * meanOf(seen.map((change) => change ** 2)) &&
    largestMagnitude(changes.slice(-forecast.length)) <= WILD_FACTOR * largestMagnitude(seen)
  );
}
