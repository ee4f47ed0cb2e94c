import { asDemand, type Forecast, type Predictor, trainingForecast } from './predictor.ts';
import { difference, largestMagnitude, meanOf, repeatSeason, undoDifferences } from './sarima-differences.ts';
import { checkOrder, labelOf, longestLag, needsFit, type SarimaOrder, samplesNeeded } from './sarima-order.ts';
import { type Fitter, sharedFitter } from './sarima-pool.ts';
import { addToWindow, emptyWindow, type SampleWindow, samplesIn } from './window.ts';

export { parseSarimaOrder, type SarimaOrder } from './sarima-order.ts';

export type SarimaState = SampleWindow;

const WINDOW = 2000;
/** A fit's cost per sample grows with the square of the longest lag, so long lags get a shorter window. */
const LONG_LAG = { from: 30, window: 1000 };
/** Differences this small beside the demand are rounding error. */
const ROUNDING = 1e-12;

export function createSarima(given: SarimaOrder, fitter: Fitter = sharedFitter): Predictor<SarimaState> {
  const order = checkOrder(given);
  const needed = samplesNeeded(order);
  const window = Math.max(needed, windowOf(order));
  const guess = (state: SarimaState, steps: number): number[] =>
    repeatSeason(samplesIn(state, window), order.m, steps).map(asDemand);

  async function forecast(state: SarimaState, steps: number): Promise<Forecast> {
    const samples = samplesIn(state, window);
    if (samples.length < needed) return trainingForecast(guess(state, steps), samples.length, needed);
    const exact = exactForecast(samples, order, steps);
    const result = exact ? { values: exact } : await fitter.fit({ samples, order, steps });
    if ('failure' in result) return { values: guess(state, steps), training: false, note: result.failure };
    return { values: result.values.map(asDemand), training: false };
  }

  return {
    label: labelOf(order),
    // A gap in the window is filled from the samples before it, which may have gaps of their own.
    history: window + 3 * needed,
    ...(order.m > 0 && { season: order.m }),
    ...(needsFit(order) && { guess }),
    start: emptyWindow,
    observe: (state: SarimaState, value: number): SarimaState => addToWindow(state, value, window),
    forecast,
  };
}

function windowOf(order: SarimaOrder): number {
  if (!needsFit(order) && order.d + order.D > 0) return samplesNeeded(order);
  return longestLag(order) < LONG_LAG.from ? WINDOW : LONG_LAG.window;
}

/** Forecasts without a fit, for orders that need none and for noiseless demand, whose likelihood has no maximum. */
function exactForecast(samples: number[], order: SarimaOrder, steps: number): number[] | undefined {
  const continueWith = (change: number): number[] =>
    undoDifferences(samples, order, new Array<number>(steps).fill(change));
  if (!needsFit(order)) return continueWith(order.d + order.D === 0 ? meanOf(samples) : 0);

  const tolerance = ROUNDING * largestMagnitude(samples);
  const changes = difference(samples, order);
  const repeatsEvery = (lag: number): boolean =>
    changes.length > lag &&
    changes.every((change, at) => Math.abs(change - (changes[at - lag] ?? change)) <= tolerance);
  if (repeatsEvery(1)) return continueWith(meanOf(changes));
  if (order.m > 0 && repeatsEvery(order.m))
    return undoDifferences(samples, order, repeatSeason(changes, order.m, steps));
  return undefined;
}
