// The `arima` package returns zeros for a model with no AR or MA terms, so such a model is computed without a fit.

import Arima from 'arima';
import { difference, largestMagnitude, meanOf, undoDifferences } from './sarima-differences.ts';
import type { SarimaOrder } from './sarima-order.ts';
import type { FitRequest, FitResult } from './sarima-pool.ts';

const MAX_COEFFICIENT = 1 - 1e-9;
/** Each round keeps two thirds of the range, so this many leave about 1e-8. */
const SEARCH_ROUNDS = 48;

/**
 * Forecasts a first-order autoregression fitted by exact likelihood.
 * `arima` is off by a few percent for this one model, and a single coefficient is easy to search for.
 */
function forecastAr1(series: number[], hasMean: boolean, steps: number): number[] {
  let low = -MAX_COEFFICIENT;
  let high = MAX_COEFFICIENT;
  for (let round = 0; round < SEARCH_ROUNDS; round++) {
    const third = (high - low) / 3;
    if (ar1Likelihood(series, hasMean, low + third).cost < ar1Likelihood(series, hasMean, high - third).cost)
      high -= third;
    else low += third;
  }
  const coefficient = (low + high) / 2;
  const { mean } = ar1Likelihood(series, hasMean, coefficient);
  const lastOffset = (series.at(-1) ?? mean) - mean;
  return Array.from({ length: steps }, (_, step) => mean + coefficient ** (step + 1) * lastOffset);
}

/** Returns the best mean for a coefficient, and as `cost` -2 times the log likelihood there, up to a constant. */
function ar1Likelihood(series: number[], hasMean: boolean, coefficient: number): { mean: number; cost: number } {
  const first = series[0] ?? 0;
  // The first sample has no predecessor, so it varies more than the rest and counts for less.
  const firstWeight = 1 - coefficient ** 2;
  const pull = 1 - coefficient;
  const rest = series.slice(1).map((value, index) => value - coefficient * (series[index] as number));
  const total = rest.reduce((sum, value) => sum + value, 0);
  const mean = hasMean ? (firstWeight * first + pull * total) / (firstWeight + rest.length * pull ** 2) : 0;
  const squares = rest.reduce((sum, value) => sum + (value - pull * mean) ** 2, firstWeight * (first - mean) ** 2);
  return { mean, cost: series.length * Math.log(squares) - Math.log(firstWeight) };
}

const METHOD = { exactLikelihood: 0, conditionalSquares: 1 };
const OPTIMIZER = { bfgs: 5, limitedBfgs: 6 };
/** `arima` does not report a failed search; it forecasts from nonsense. Another search often succeeds. */
const ATTEMPTS = [
  { method: METHOD.exactLikelihood, optimizer: OPTIMIZER.bfgs },
  { method: METHOD.exactLikelihood, optimizer: OPTIMIZER.limitedBfgs },
  { method: METHOD.conditionalSquares, optimizer: OPTIMIZER.bfgs },
];
const WILD_FACTOR = 2;

/** This blocks for up to seconds, so call it only in the worker. The samples must not be constant. */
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
