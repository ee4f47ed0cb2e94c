import { setImmediate as breathe } from 'node:timers/promises';
import type { Moment, Predictor } from './predictor.ts';

/** A value, and how many intervals are missing just before it. */
export interface Observation {
  missing: number;
  value: number;
  moment?: Moment;
}

/** Gaps up to this long, or up to a season, are filled in full. */
const FULLY_FILLED = 32;
/** Older gaps hardly move the next forecast, so they get the predictor's guess instead of a fit each. */
const FORECAST_GAPS = 3;
/** A long history is learned a few milliseconds at a time. */
const BREATHE_EVERY = 500;

/** Learns the values in order, with the predictor's own forecast in place of what is missing. */
export async function learn<State>(
  predictor: Predictor<State>,
  from: State,
  observations: Observation[],
): Promise<State> {
  let state = from;
  let gapsLeft = observations.filter(({ missing }) => missing > 0).length;
  for (const [i, { missing, value, moment }] of observations.entries()) {
    if (i % BREATHE_EVERY === BREATHE_EVERY - 1) await breathe();
    if (missing > 0 && predictor.skip) {
      state = predictor.skip(state, missing);
    } else if (missing > 0) {
      const steps = shortenGap(missing, predictor.season ?? 1);
      const guessed = gapsLeft-- > FORECAST_GAPS ? predictor.guess?.(state, steps) : undefined;
      const filling = guessed ?? (await predictor.forecast(state, steps)).values;
      for (const filled of filling) state = predictor.observe(state, filled);
    }
    state = predictor.observe(state, value, moment);
  }
  return state;
}

/** Drops whole seasons from a long gap, which bounds the work and keeps the phase. The result is at least 1. */
export function shortenGap(missing: number, season: number): number {
  return missing <= Math.max(FULLY_FILLED, season) ? missing : missing % season || season;
}
