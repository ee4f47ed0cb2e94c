import type { Spread } from '../model/spread.ts';

/** When a sample was taken. */
export interface Moment {
  /** The interval's start, in Unix milliseconds. */
  time: number;
  /** In seconds. */
  interval: number;
}

export interface Observed {
  value: number;
  moment?: Moment;
}

export interface Forecast {
  /** One value for each step ahead; finite and never negative. */
  values: number[];
  training: boolean;
  /** The distribution of the highest demand over those steps. */
  spread?: Spread;
  /** The names of the seasons that the predictor has found. */
  seasons?: string[];
  /** Why this is not the model's own forecast, or what has disturbed the model. */
  note?: string;
}

/** State is plain, bounded, JSON-serialisable data. No method changes the state it is given. */
export interface Predictor<State> {
  /** A canonical name, such as `EMA(3)`. Predictors with the same label can use each other's state. */
  readonly label: string;
  /** Any setting beyond the label that must also be equal for them to share state. */
  readonly edition?: string;
  /** The most past samples worth training on. */
  readonly history: number;
  /** Intervals in a season, for a predictor that has one. */
  readonly season?: number;
  /** Store the state only every so many samples, because it is large. Stored demand is replayed for the rest. */
  readonly saveEvery?: number;
  start(): State;
  observe(state: State, value: number, moment?: Moment): State;
  /** Gives the same state as `observe` for each of one or more values, but sooner. */
  observeAll?(state: State, observed: readonly Observed[]): State;
  /** Passes over a gap, for a predictor that must not take its own forecasts for demand. */
  skip?(state: State, missing: number): State;
  /** `series` names the state's series, for a predictor that keeps more of it in another process. */
  forecast(state: State, steps: number, series?: string): Promise<Forecast>;
  /** Tells such a predictor that a series has ended. */
  forget?(series: string): void;
  /** Releases what the predictor holds outside this process. */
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

/** Returns how many intervals a decision must cover, because instances ordered at the next would be ready too late. */
export function stepsToCover(startupSeconds: number, interval: number): number {
  return Math.min(1 + Math.max(Math.ceil(startupSeconds / interval - NEGLIGIBLE_SHARE), 0), MAX_STEPS);
}

/** Returns the demand to provide for, which is the highest forecast. */
export function loadOver({ values }: Forecast): number {
  return Math.max(...values);
}
