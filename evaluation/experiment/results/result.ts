/** The version of summary.json's format. */
export const RESULT_FORMAT = 1;

/** What sets one measurement apart from another, such as `{build: 'nginx', size: 5}`. */
export type Labels = Record<string, string | number>;

/** Values by the metric's name. A metric that could not be measured is left out. */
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

/** One run's values for one point. Statistics are taken over these, because the run is the unit of replication. */
export interface Measurement {
  /** The labels beyond the run's condition, such as `{batch: 3}`. */
  labels: Labels;
  values: Values;
}

export interface RunRecord {
  /** Runs are numbered from 1, in the order in which they ran. */
  number: number;
  /** Repetitions count from 1. A warm-up is 0: it is recorded, but is in no statistic. */
  repetition: number;
  condition: Labels;
  began: number;
  ended: number;
  /** The raw observations, which are kept even if the run failed. */
  rows: SampleRow[];
  /** Empty if the run failed. */
  measures: Measurement[];
  warnings: string[];
  /** Why the run failed, or that it was interrupted. */
  error?: string;
}

/** How each metric and label is shown, by its name. */
export type Quantities = Record<string, { title: string; unit?: string }>;

/** A figure is drawn once for each combination of the labels that it does not name. */
export interface FigureSpec {
  title: string;
  /** `bars` and `lines` show means with their confidence intervals. `stacked` piles the metrics' means, in order. */
  kind: 'bars' | 'boxes' | 'stacked' | 'lines';
  /** Only `stacked` has more than one metric. */
  metrics: string[];
  /** The label along the axis. */
  x: string;
  /** The labels that tell its series apart. */
  series: string[];
}

/** An experiment's runs, with all that it takes to repeat them and to judge their figures. */
export interface Result {
  /** The scenario's name, or its file's name without the extension. */
  name: string;
  /** The scenario, with every default filled in. */
  scenario: object;
  /** Whether it ran with `--quick`. */
  quick: boolean;
  /** The seed that gave the order of the runs. */
  seed: number;
  /** The versions of Edgetide and Node.js, under `edgetide` and `node`. */
  versions: Record<string, string>;
  /** The hosts that it ran on, each as `{name, architecture, cpus, memory, runtimes, version}`. */
  hosts: { name: string; architecture: string; cpus: number; memory: number; runtimes: string[]; version?: string }[];
  /** The images that it ran, each as `{build, size, reference, bytes}`. */
  images: { build: string; size: number; reference: string; bytes?: number }[];
  /** Where the experiment departed from its scenario, and why. */
  notes: string[];

  /** When the experiment began, in Unix milliseconds. */
  began: number;
  /** When it ended, in Unix milliseconds. */
  ended: number;
  /** How many runs there would have been without an interruption. */
  planned: number;
  /** Whether it was stopped early. */
  interrupted: boolean;
  /** The `{title, unit}` of each label and metric by its name, in the order of the columns in samples.csv. */
  quantities: Quantities;
  figures: FigureSpec[];
  runs: RunRecord[];
}

export type Label = Labels[string];

export const EMULATION_NOTE = 'timed under emulation; not comparable with other figures';

const NATURAL = new Intl.Collator('en', { numeric: true });

/** Returns a key that is equal for equal labels, in whatever order they were set. */
export function keyOf(labels: Labels): string {
  return JSON.stringify(Object.entries(labels).sort(([a], [b]) => (a < b ? -1 : 1)));
}

/** Returns the named labels, in the order of `names`. */
export function pick(labels: Labels, names: readonly string[]): Labels {
  return Object.fromEntries(names.flatMap((name) => (labels[name] === undefined ? [] : [[name, labels[name]]])));
}

/** Returns every name in use: those of the quantities in their order, and then the others. */
export function namesIn(records: Iterable<object>, quantities: Quantities): string[] {
  const used = new Set<string>();
  for (const record of records) for (const name in record) used.add(name);
  return [...new Set([...Object.keys(quantities).filter((name) => used.has(name)), ...used])];
}

/** Sorts numbers by size and `edge2` before `edge10`, so that nothing depends on the shuffled order of the runs. */
export function compareLabel(a: Label | undefined, b: Label | undefined): number {
  if (a === b) return 0;
  if (a === undefined || b === undefined) return a === undefined ? -1 : 1;
  return typeof a === 'number' && typeof b === 'number' ? a - b : NATURAL.compare(String(a), String(b));
}

export function compareBy(names: readonly string[]): (a: Labels, b: Labels) => number {
  return (a, b) => names.reduce((order, name) => order || compareLabel(a[name], b[name]), 0);
}

/** Returns the combinations of the named labels that occur, sorted. */
export function combinations(all: readonly Labels[], names: readonly string[]): Labels[] {
  const picked = all.map((labels) => pick(labels, names));
  return [...new Map(picked.map((labels) => [JSON.stringify(labels), labels])).values()].sort(compareBy(names));
}

export function valuesOf(all: readonly Labels[], name: string): Label[] {
  return [...new Set(all.flatMap((labels) => labels[name] ?? []))].sort(compareLabel);
}
