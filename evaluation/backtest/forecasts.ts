import { loadOver, type Predictor, stepsToCover } from '../../lib/forecast/predictor.ts';
import { extendSeries, startSeries } from '../../lib/forecast/series.ts';
import type { Workload } from './requests/workload.ts';
import type { LoadForecast } from './simulation.ts';
import type { Trace } from './trace.ts';

/** Learns the rows up to and including `row`, which must rise from call to call. A gap gives no forecast. */
type Forecaster = (row: number) => Promise<LoadForecast | undefined>;

/** Forecasts `steps` rows ahead, as the predictor's node does for each message. */
export function forecasterOf(
  predictor: Predictor<unknown>,
  rows: Trace['rows'],
  interval: number,
  steps: number,
): Forecaster {
  let series = startSeries(predictor);
  let learned = 0;
  return async (row) => {
    const samples = rows
      .slice(learned, row + 1)
      .flatMap(({ time, demand }, i) =>
        demand === null ? [] : { value: demand, time: time ?? (learned + i) * interval * 1000, interval },
      );
    learned = row + 1;
    if (samples.length > 0) series = await extendSeries(predictor, series, samples);
    if ((rows[row]?.demand ?? null) === null) return undefined;
    const forecast = await predictor.forecast(series.model, steps);
    return { load: loadOver(forecast), spread: forecast.spread };
  };
}

/**
 * Returns what `learningScaler` needs: the forecast in force at a time, in arrivals a second, from the rows that have
 * ended by then. `history` holds any rows just before the workload's.
 */
export async function arrivalForecasts(
  predictor: Predictor<unknown>,
  { trace: { rows, interval } }: Workload,
  startMs: number,
  history: Trace['rows'] = [],
): Promise<(now: number) => number | undefined> {
  const forecastAfter = forecasterOf(
    predictor,
    [...history, ...rows],
    interval,
    stepsToCover(startMs / 1000, interval),
  );
  const rates: (number | undefined)[] = [];
  for (let row = 0; row < rows.length; row++) {
    const forecast = await forecastAfter(history.length + row - 1);
    rates.push(forecast && forecast.load / interval);
  }
  return (now) => rates[Math.floor(now / (interval * 1000))];
}
