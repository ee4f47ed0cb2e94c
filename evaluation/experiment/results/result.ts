/** Of summary.json. */
export const RESULT_FORMAT = 1;

/** What sets one measurement apart from another, such as `{build: 'nginx', size: 5}`. */
export type Labels = Record<string, string | number>;

/** By the metric's name. One that could not be measured is left out. */
export type Values = Record<string, number | undefined>;

/** One raw observation, and one line of samples.csv. */
export interface Row {
  /** Such as `request`, `usage` or `start`. */
  kind: string;
  /** In Unix milliseconds. */
  time: number;
  labels: Labels;
  values: Values;
  error?: string;
}

/** What one run says about one point. Runs are the unit of replication, so statistics are taken over these. */
export interface Measure {
  /** Beyond the run's condition, such as `{batch: 3}`. */
  labels: Labels;
  values: Values;
}

export interface Run {
  /** From 1, in the order in which they ran. */
  number: number;
  /** From 1; 0 is a warm-up, which is on record but in no statistic. */
  repetition: number;
  condition: Labels;
  began: number;
  ended: number;
  /** Kept even if it failed. */
  rows: Row[];
  /** None if it failed. */
  measures: Measure[];
  warnings: string[];
  /** Why it failed, or that it was interrupted. */
  error?: string;
}

/** How a metric or a label is shown. */
export interface Quantity {
  title: string;
  unit?: string;
}

/** It is drawn once for each combination of the labels that it does not name. */
export interface FigureSpec {
  title: string;
  /** `bars` and `lines` show means with their confidence intervals. `stacked` piles the metrics' means, in order. */
  kind: 'bars' | 'boxes' | 'stacked' | 'lines';
  /** One, but for `stacked`. */
  metrics: string[];
  /** The label along the axis. */
  x: string;
  /** The labels that tell its series apart. */
  series: string[];
}

/** All that it takes to run it again, and to judge the figures. */
export interface Provenance {
  name: string;
  /** With every default filled in. */
  scenario: object;
  quick: boolean;
  seed: number;
  versions: Record<string, string>;
  hosts: { name: string; architecture: string; cpus: number; memory: number; runtimes: string[]; version?: string }[];
  images: { build: string; size: number; reference: string; bytes?: number }[];
  /** Where it departs from its scenario, and why. */
  notes: string[];
}

export interface Result extends Provenance {
  began: number;
  ended: number;
  /** How many runs there would have been without an interruption. */
  planned: number;
  interrupted: boolean;
  /** Of every metric and label, by name, in the order of their columns. */
  quantities: Record<string, Quantity>;
  figures: FigureSpec[];
  runs: Run[];
}
