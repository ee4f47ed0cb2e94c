import { certainSpread, type Spread } from '../model/spread.ts';
import { offsetAt } from '../model/time-zone.ts';
import { scaleOf, spreadOf } from './auto/errors.ts';
import { emptyModel, learnValues, type Model, type Step, seasonsOf, stepAfter } from './auto/model.ts';
import type { LocalInterval } from './auto/seasons.ts';
import { copyTrack, extendTrack, type Track } from './auto/track.ts';
import { asDemand, type Forecast, type Moment, type Observed, type Predictor, trainingForecast } from './predictor.ts';
import { shortenGap } from './series.ts';

const TRAINED_AFTER = 10;
// Two weeks of 30 s intervals, which shows each time of the week twice.
const HISTORY = 40_320;
const CHANGE_SHOWN_FOR = 3;
// Spikes multiply at least this much demand, because even an almost idle service can be hit by one.
const SPIKE_BASE = { ofBaseline: 0.3, least: 0.3 };

interface AutoState {
  model: Model;
  /** The next interval, where samples have times. */
  next: Moment | null;
}

function later(moment: Moment | null, steps: number): Moment | null {
  return moment && { time: moment.time + steps * moment.interval * 1000, interval: moment.interval };
}

/** Finds seasons by itself, blends its forecasters and gives a spread. Days and weeks are those of `timeZone`. */
export function createAuto(timeZone = 'UTC'): Predictor<AutoState> {
  const local = (moment: Moment | null): LocalInterval | undefined =>
    moment ? { start: moment.time + offsetAt(timeZone, moment.time), length: moment.interval * 1000 } : undefined;

  /** Forecasts `count` steps, treating each forecast as observed. `shock` is added to the square root of the first. */
  function runAhead({ model, next }: AutoState, count: number, shock = 0): { steps: Step[]; track(): Track } {
    const steps: Step[] = [];
    let { track } = model;
    const extended = (): Track => {
      const step = steps.at(-1);
      if (!step) return track;
      if (track === model.track) track = copyTrack(track);
      extendTrack(track, shock > 0 && steps.length === 1 ? (step.root + shock) ** 2 : step.demand, step.usual);
      return track;
    };
    while (steps.length < count) steps.push(stepAfter(model, extended(), local(later(next, steps.length))));
    return { steps, track: extended };
  }

  function observeAll({ model }: AutoState, observed: readonly Observed[]): AutoState {
    const values = observed.map(({ value, moment }) => ({ value, at: local(moment ?? null) }));
    return { model: learnValues(model, values), next: later(observed.at(-1)?.moment ?? null, 1) };
  }

  /** Returns how much larger errors are at step `index`, by measuring how far a trial shock carries to later steps. */
  function wideningAt(state: AutoState, steps: readonly Step[], index: number): number {
    if (index === 0) return 1;
    const shock = scaleOf(state.model.errors);
    const shocked = runAhead(state, index + 1, shock).steps;
    return Math.sqrt(shocked.reduce((sum, { root }, i) => sum + ((root - Number(steps[i]?.root)) / shock) ** 2, 1));
  }

  /** Returns the spread of the step that may need the most: the one with the highest forecast, or the last. */
  function spreadOver(state: AutoState, steps: readonly Step[], values: readonly number[]): Spread {
    const { errors, cycles, track } = state.model;
    const highest = values.reduce((most, value) => Math.max(most, value));
    if (cycles.exact > 0) return certainSpread(highest);
    const floor = SPIKE_BASE.ofBaseline * track.baseline ** 2 + SPIKE_BASE.least;
    const recent = Math.max(track.level ** 2 + floor, track.recent.at(-1) ?? 0);
    const limits = { recent, peak: state.model.peak };
    const spreadAt = (index: number): Spread =>
      spreadOf(errors, steps[index] as Step, { ...limits, widening: wideningAt(state, steps, index) });
    const [peak, last] = [values.indexOf(highest), steps.length - 1];
    const spread = spreadAt(peak);
    if (peak === last) return spread;
    const { demands } = spreadAt(last);
    return { ...spread, demands: spread.demands.map((demand, i) => Math.max(demand, Number(demands[i]))) };
  }

  return {
    label: timeZone === 'UTC' ? 'auto' : `auto(${timeZone})`,
    history: HISTORY,
    saveEvery: 120,
    start: (): AutoState => ({ model: emptyModel(), next: null }),
    observe: (state: AutoState, value: number, moment?: Moment): AutoState => observeAll(state, [{ value, moment }]),
    observeAll,
    skip(state: AutoState, missing: number): AutoState {
      const { exact, season } = state.model.cycles;
      const track = runAhead(state, shortenGap(missing, exact || season || 1)).track();
      return { model: { ...state.model, track }, next: later(state.next, missing) };
    },
    async forecast(state: AutoState, count: number): Promise<Forecast> {
      const { model } = state;
      const { steps } = runAhead(state, count);
      const values = steps.map(({ demand }) => asDemand(demand));
      const seen = model.track.count;
      if (seen < TRAINED_AFTER)
        return trainingForecast(values.fill(model.track.recent.at(-1) ?? 0), seen, TRAINED_AFTER);
      const note = (model.changedAgo ?? Infinity) < CHANGE_SHOWN_FOR ? 'the level has changed' : undefined;
      return { values, training: false, spread: spreadOver(state, steps, values), seasons: seasonsOf(model), note };
    },
  };
}
