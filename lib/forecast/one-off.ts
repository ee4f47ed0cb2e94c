import { learn, type Observation, shortenGap } from './gaps.ts';
import type { Forecast, Moment, Predictor } from './predictor.ts';

/**
 * Forecasts the intervals after the end of a record, in which null is a gap. Leading zeros count as demand.
 * `first` is when the record begins, if that is known.
 */
export async function forecastAfter<State>(
  predictor: Predictor<State>,
  record: (number | null)[],
  steps: number,
  first?: Moment,
): Promise<Forecast> {
  const observations: Observation[] = [];
  let missing = 0;
  for (const [row, value] of record.entries()) {
    if (value === null) {
      missing++;
    } else {
      const moment = first && { ...first, time: first.time + row * first.interval * 1000 };
      observations.push({ missing, value, moment });
      missing = 0;
    }
  }
  const recent = observations.slice(-predictor.history);
  if (recent[0]) recent[0].missing = 0;
  const state = await learn(predictor, predictor.start(), recent);
  if (predictor.skip) return predictor.forecast(missing > 0 ? predictor.skip(state, missing) : state, steps);
  const trailing = shortenGap(missing, predictor.season ?? 1);
  const forecast = await predictor.forecast(state, trailing + steps);
  return { ...forecast, values: forecast.values.slice(trailing) };
}
