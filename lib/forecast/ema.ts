import { EdgetideError } from '../model/errors.ts';
import { asDemand, type Forecast, type Predictor, trainingForecast } from './predictor.ts';

export const DEFAULT_EMA_N = 3;
export const MAX_EMA_N = 10_000;

/** Samples older than 20n together weigh less than e^-40, which is below a double's precision. */
const HISTORY_PER_N = 20;

interface EmaState {
  average: number;
  /** How many samples have been seen, up to n. */
  seen: number;
}

export function createEma(n: number): Predictor<EmaState> {
  if (!Number.isInteger(n) || n < 1 || n > MAX_EMA_N) {
    const remedy = `Use a whole number from 1 to ${MAX_EMA_N}, such as ${DEFAULT_EMA_N}.`;
    throw new EdgetideError('invalid', `EMA cannot average over n = ${n} intervals.`, remedy);
  }
  return {
    label: `EMA(${n})`,
    history: HISTORY_PER_N * n,
    start: (): EmaState => ({ average: 0, seen: 0 }),
    observe: ({ average, seen }: EmaState, value: number): EmaState => ({
      // 2/(n+1) * value + (n-1)/(n+1) * average, arranged so that a steady 100 never rounds to 100.00000000000001
      // and buys an extra instance.
      average: seen === 0 ? value : average + (2 * (value - average)) / (n + 1),
      seen: Math.min(seen + 1, n),
    }),
    async forecast({ average, seen }: EmaState, steps: number): Promise<Forecast> {
      const values = new Array<number>(steps).fill(asDemand(average));
      return seen < n ? trainingForecast(values, seen, n) : { values, training: false };
    },
  };
}
