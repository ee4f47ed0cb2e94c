/** A base count that stays on one host, while the rest of the load goes to the others. */
export interface CorePin {
  host: string;
  count: number;
}

export interface Decision {
  service: string;
  site: string;
  /** When it was made, in Unix milliseconds. */
  time: number;
  /** The last observed demand, or null if there is none. */
  demand: number | null;
  /** Null if there was no usable forecast. */
  forecast: number | null;
  before: number;
  after: number;
  reason: string;
  core?: CorePin;
}

/** What the fleet keeps running until the next decision. */
export interface Target {
  count: number;
  core?: CorePin;
}
