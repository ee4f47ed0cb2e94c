import { setImmediate as nextTurn } from 'node:timers/promises';
import { EdgetideError } from '../model/errors.ts';
import type { Forecast, Moment, Observed, Predictor } from './predictor.ts';

export interface Sample {
  value: number;
  /** The interval's start, in Unix milliseconds. */
  time?: number | undefined;
  /** In seconds. */
  interval?: number | undefined;
}

/** One topic's live demand, as a predictor has learned it. Plain JSON. */
export interface Series<State> {
  model: State;
  /** The time of the last sample; null if it had none. */
  lastTime: number | null;
  interval: number | null;
  /** False until the model has learned a value. */
  started: boolean;
}

export function startSeries<State>(predictor: Predictor<State>): Series<State> {
  return { model: predictor.start(), lastTime: null, interval: null, started: false };
}

export async function extendSeries<State>(
  predictor: Predictor<State>,
  series: Series<State>,
  samples: Sample[],
): Promise<Series<State>> {
  let next = series;
  let observations: Observation[] = [];
  for (const sample of samples) {
    checkSample(sample);
    if (next.interval !== null && (sample.interval ?? next.interval) !== next.interval) {
      next = startSeries(predictor);
      observations = [];
    }
    if (sample.time !== undefined && sample.time === next.lastTime) continue;
    const interval = sample.interval ?? next.interval;
    // A service that nobody has asked for yet says nothing about its seasonal pattern.
    const started = next.started || sample.value > 0 || predictor.season === undefined;
    if (started) {
      const missing = next.started ? countMissing(next.lastTime, sample.time, interval) : 0;
      const moment = sample.time !== undefined && interval !== null ? { time: sample.time, interval } : undefined;
      // Adding 0 turns -0, which JSON cannot hold, into 0.
      observations.push({ missing, value: sample.value + 0, moment });
    }
    next = { model: next.model, lastTime: sample.time ?? null, interval, started };
  }
  return { ...next, model: await learn(predictor, next.model, observations) };
}

/** Counts the intervals missing between two samples. If time went backwards, the clock stepped and none is missing. */
function countMissing(lastTime: number | null, time: number | undefined, interval: number | null): number {
  if (lastTime === null || time === undefined || interval === null) return 0;
  return Math.max(0, Math.round((time - lastTime) / (interval * 1000)) - 1);
}

/** One bad number would stay in the stored state and spoil every later forecast. */
function checkSample({ value, time = 0, interval = 1 }: Sample): void {
  checkField('demand', value, 0, 'a number, 0 or more');
  checkField('time', time, Number.MIN_SAFE_INTEGER, 'Unix milliseconds');
  checkField('interval', interval, 0.001, 'a number of seconds, 0.001 or more');
}

function checkField(field: string, value: number, min: number, wanted: string): void {
  if (Number.isFinite(value) && value >= min && value <= Number.MAX_SAFE_INTEGER) return;
  const shown = typeof value === 'number' ? value : JSON.stringify(value);
  throw new EdgetideError('invalid', `A predictor cannot use the ${field} ${shown}.`, `Give it as ${wanted}.`);
}

/** A value, and how many intervals are missing just before it. */
type Observation = Observed & { missing: number };

/** Gaps up to this long, or up to a season, are filled in full. */
const FULLY_FILLED = 32;
/** Only this many of the latest gaps get a forecast. Older ones hardly matter, so they get the cheap `guess`. */
const FORECAST_GAPS = 3;
/** Learning a long history yields to the event loop every few milliseconds. */
const YIELD_EVERY = 250;

/** A request takes about 90 turns to pass Node-RED's routers, and would wait for a slice of learning at each. */
const TURNS_GIVEN = 24;

/** Lets other work have several turns of the event loop, which take microseconds if there is none. */
export async function giveWay(): Promise<void> {
  for (let turn = 0; turn < TURNS_GIVEN; turn++) await nextTurn();
}

/** Learns the values in order, with the predictor's own forecast in place of what is missing. */
async function learn<State>(predictor: Predictor<State>, from: State, observations: Observation[]): Promise<State> {
  let state = from;
  let gapsLeft = observations.filter(({ missing }) => missing > 0).length;
  for (let start = 0, end = 0; start < observations.length; start = end) {
    if (start > 0 && start % YIELD_EVERY === 0) await giveWay();
    // A run ends before the next gap or the next yield.
    do end++;
    while (end % YIELD_EVERY > 0 && observations[end]?.missing === 0);
    const run = observations.slice(start, end);
    const missing = run[0]?.missing ?? 0;
    if (missing > 0 && predictor.skip) {
      state = predictor.skip(state, missing);
    } else if (missing > 0) {
      const steps = shortenGap(missing, predictor.season ?? 1);
      const guessed = gapsLeft-- > FORECAST_GAPS ? predictor.guess?.(state, steps) : undefined;
      const filling = guessed ?? (await predictor.forecast(state, steps)).values;
      for (const filled of filling) state = predictor.observe(state, filled);
    }
    if (predictor.observeAll) state = predictor.observeAll(state, run);
    else for (const { value, moment } of run) state = predictor.observe(state, value, moment);
  }
  return state;
}

/** Drops whole seasons from a long gap, which bounds the work and keeps the phase. The result is at least 1. */
export function shortenGap(missing: number, season: number): number {
  return missing <= Math.max(FULLY_FILLED, season) ? missing : missing % season || season;
}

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
