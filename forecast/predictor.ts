export interface Forecast {
  /** One value for each step ahead; finite and never negative. */
  values: number[];
  training: boolean;
  /** In words, why this is not the model's own forecast. */
  note?: string;
}

/** State is plain, bounded, JSON-serialisable data. No method changes the state it is given. */
export interface Predictor<State> {
  /** Canonical, such as `EMA(3)`: predictors with one label can use each other's state. */
  readonly label: string;
  /** The most past samples worth training on. */
  readonly history: number;
  /** Intervals in a season, for a predictor that has one. */
  readonly season?: number;
  start(): State;
  observe(state: State, value: number): State;
  forecast(state: State, steps: number): Promise<Forecast>;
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
