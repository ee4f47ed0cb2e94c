import type { Spread } from '../model/spread.ts';

/** When a sample was taken. */
export interface Moment {
  /** The interval's start, in Unix milliseconds. */
  time: number;
  /** In seconds. */
  interval: number;
}

export interface Forecast {
  /** One value for each step ahead; finite and never negative. */
  values: number[];
  training: boolean;
  /** Of the highest demand over those steps. */
  spread?: Spread;
  /** Those that it has found, in words. */
  seasons?: string[];
  /** In words, why this is not the model's own forecast, or what has unsettled it. */
  note?: string;
}

/** State is plain, bounded, JSON-serialisable data. No method changes the state it is given. */
export interface Predictor<State> {
  /** Canonical, such as `EMA(3)`: predictors with one label can use each other's state. */
  readonly label: string;
  /** Whatever else, beside the label, must be the same for that. */
  readonly edition?: string;
  /** The most past samples worth training on. */
  readonly history: number;
  /** Intervals in a season, for a predictor that has one. */
  readonly season?: number;
  /** For a state too large to store at every sample. Stored demand makes up the rest. */
  readonly saveEvery?: number;
  start(): State;
  observe(state: State, value: number, moment?: Moment): State;
  /** Passes over a gap, for a predictor that must not take its own forecasts for demand. */
  skip?(state: State, missing: number): State;
  /** `series` names whose state it is, for a predictor that keeps more elsewhere. */
  forecast(state: State, steps: number, series?: string): Promise<Forecast>;
  /** Tells such a predictor that a series has ended. */
  forget?(series: string): void;
  /** Lets go of what it holds outside this process. */
  close?(): Promise<void>;
  /** A cheap stand-in, for a predictor whose forecast is too slow to run at every gap in a long history. */
  guess?(state: State, steps: number): number[];
}

export function trainingForecast(values: number[], seen: number, needed: number): Forecast {
  return { values, training: true, note: `training: ${seen} of ${needed} intervals` };
}

/** Demand cannot be negative, and JSON cannot carry an overflow. */
export function asDemand(value: number): number {
  return value > 0 ? Math.min(value, Number.MAX_SAFE_INTEGER) : 0;
}

// An instance that is ready this early in an interval serves nearly all of it.
const NEGLIGIBLE_SHARE = 0.1;
const MAX_STEPS = 60;

/** How many intervals a decision must provide for: what is ordered at the next one would not be ready in time. */
export function stepsToCover(startupSeconds: number, interval: number): number {
  return Math.min(1 + Math.max(Math.ceil(startupSeconds / interval - NEGLIGIBLE_SHARE), 0), MAX_STEPS);
}

/** The demand to provide for. */
export function loadOver({ values }: Forecast): number {
  return Math.max(...values);
}
