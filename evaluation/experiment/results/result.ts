/** Of summary.json. */
export const RESULT_FORMAT = 1;

/** What sets one measurement apart from another, such as `{build: 'nginx', size: 5}`. */
export type Labels = Record<string, string | number>;

/** By the metric's name. One that could not be measured is left out. */
export type Values = Record<string, number | undefined>;

/** One raw observation, and one line of samples.csv. */
export interface SampleRow {
  /** Such as `request`, `usage` or `start`. */
  kind: string;
  /** In Unix milliseconds. */
  time: number;
  labels: Labels;
  values: Values;
  error?: string;
}

/** What one run says about one point. Runs are the unit of replication, so statistics are taken over these. */
export interface Measurement {
  /** Beyond the run's condition, such as `{batch: 3}`. */
  labels: Labels;
  values: Values;
}

export interface RunRecord {
  /** From 1, in the order in which they ran. */
  number: number;
  /** From 1; 0 is a warm-up, which is on record but in no statistic. */
  repetition: number;
  condition: Labels;
  began: number;
  ended: number;
  /** Kept even if it failed. */
  rows: SampleRow[];
  /** None if it failed. */
  measures: Measurement[];
  warnings: string[];
  /** Why it failed, or that it was interrupted. */
  error?: string;
}

/** How each metric and label is shown, by its name. */
export type Quantities = Record<string, { title: string; unit?: string }>;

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

/** An experiment's runs, with all that it takes to repeat them and to judge their figures. */
export interface Result {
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

  began: number;
  ended: number;
  /** How many runs there would have been without an interruption. */
  planned: number;
  interrupted: boolean;
  /** Of every metric and label, by name, in the order of their columns. */
  quantities: Quantities;
  figures: FigureSpec[];
  runs: RunRecord[];
}

export type Label = Labels[string];

export const EMULATION_NOTE = 'timed under emulation; not comparable with other figures';

const NATURAL = new Intl.Collator('en', { numeric: true });

/** The same for the same labels, in whatever order they were set. */
export function keyOf(labels: Labels): string {
  return JSON.stringify(Object.entries(labels).sort(([a], [b]) => (a < b ? -1 : 1)));
}

/** In the order of `names`. */
export function pick(labels: Labels, names: readonly string[]): Labels {
  return Object.fromEntries(names.flatMap((name) => (labels[name] === undefined ? [] : [[name, labels[name]]])));
}

/** Every name in use: in the order of the quantities, then those that have none. */
export function namesIn(records: Iterable<object>, quantities: Quantities): string[] {
  const used = new Set<string>();
  for (const record of records) for (const name in record) used.add(name);
  return [...new Set([...Object.keys(quantities).filter((name) => used.has(name)), ...used])];
}

/** Numbers by size and `edge2` before `edge10`, so that nothing depends on the shuffled order of the runs. */
export function compareLabel(a: Label | undefined, b: Label | undefined): number {
  if (a === b) return 0;
  if (a === undefined || b === undefined) return a === undefined ? -1 : 1;
  return typeof a === 'number' && typeof b === 'number' ? a - b : NATURAL.compare(String(a), String(b));
}

export function compareBy(names: readonly string[]): (a: Labels, b: Labels) => number {
  return (a, b) => names.reduce((order, name) => order || compareLabel(a[name], b[name]), 0);
}

/** The combinations of these labels that occur, in order. */
export function combinations(all: readonly Labels[], names: readonly string[]): Labels[] {
  const picked = all.map((labels) => pick(labels, names));
  return [...new Map(picked.map((labels) => [JSON.stringify(labels), labels])).values()].sort(compareBy(names));
}

export function valuesOf(all: readonly Labels[], name: string): Label[] {
  return [...new Set(all.flatMap((labels) => labels[name] ?? []))].sort(compareLabel);
}
