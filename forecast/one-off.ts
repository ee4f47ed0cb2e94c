import { learn, type Observation, shortenGap } from './gaps.ts';
import type { Forecast, Predictor } from './predictor.ts';

/** Forecasts the intervals after the end of a record, in which null is a gap. Leading zeros count as demand. */
export async function forecastAfter<State>(
  predictor: Predictor<State>,
  record: (number | null)[],
  steps: number,
): Promise<Forecast> {
  const observations: Observation[] = [];
  let missing = 0;
  for (const value of record) {
    if (value === null) {
      missing++;
    } else {
      observations.push({ missing, value });
      missing = 0;
    }
  }
  const recent = observations.slice(-predictor.history);
  if (recent[0]) recent[0].missing = 0;
  const state = await learn(predictor, predictor.start(), recent);
  const trailing = shortenGap(missing, predictor.season ?? 1);
  const forecast = await predictor.forecast(state, trailing + steps);
  return { ...forecast, values: forecast.values.slice(trailing) };
}
