import { bisect, mean, quantileSorted, sampleStandardDeviation } from 'simple-statistics';
import {
  compareBy,
  keyOf,
  type Labels,
  type Measurement,
  namesIn,
  RESULT_FORMAT,
  type Result,
  type RunRecord,
} from './result.ts';

export interface Stats {
  /** How many runs gave a value. A run gives one value, however many requests it made. */
  n: number;
  /** The mean of those values. */
  mean: number;
  /** Their median. */
  median: number;
  /** Their first quartile, interpolated linearly as R and NumPy do by default. */
  q1: number;
  /** Their third quartile, interpolated in the same way. */
  q3: number;
  /** The least value. */
  min: number;
  /** The greatest value. */
  max: number;
  /** The sample standard deviation, with n - 1. It is null for a single value. */
  sd: number | null;
  /**
   * The 95% confidence interval of the mean, by Student's t for n - 1 degrees of freedom. It is null for a
   * single value. It assumes independent runs and a roughly normal mean, and with few runs it may reach below
   * zero.
   */
  ci95: [low: number, high: number] | null;
}

/** `values` must not be empty. */
export function statsOf(values: readonly number[]): Stats {
  const sorted = values.toSorted((a, b) => a - b);
  const n = sorted.length;
  const at = (share: number): number => quantileSorted(sorted, share);
  const centre = mean(sorted);
  const known = { n, mean: centre, median: at(0.5), q1: at(0.25), q3: at(0.75), min: at(0), max: at(1) };
  if (n < 2) return { ...known, sd: null, ci95: null };
  const sd = sampleStandardDeviation(sorted);
  const margin = (studentT95(n - 1) * sd) / Math.sqrt(n);
  return { ...known, sd, ci95: [centre - margin, centre + margin] };
}

const criticalValues = new Map<number, number>();

/** Returns the two-sided critical value. simple-statistics has the t statistic, but not its distribution. */
export function studentT95(degrees: number): number {
  const angle = (): number => bisect((guess: number) => shareWithin(guess, degrees) - 0.95, 0, Math.PI / 2, 100, 1e-13);
  const value = criticalValues.get(degrees) ?? Math.sqrt(degrees) * Math.tan(angle());
  criticalValues.set(degrees, value);
  return value;
}

/** P(|T| < t) for t = √degrees · tan(angle): a finite series in the cosine, exact for whole degrees of freedom. */
function shareWithin(angle: number, degrees: number): number {
  const odd = degrees % 2;
  const cosine = Math.cos(angle);
  let sum = 0;
  let term = cosine ** odd;
  for (let power = odd; power <= degrees - 2; power += 2) {
    sum += term;
    term *= (cosine ** 2 * (power + 1)) / (power + 2);
  }
  const series = Math.sin(angle) * sum;
  return odd ? ((angle + series) * 2) / Math.PI : series;
}

export interface Point {
  /** The labels of its condition, and any that divide a run, such as `batch`. */
  labels: Labels;
  /**
   * How many runs of its condition failed, not counting warm-ups. They are in no statistic, so read this beside
   * a mean.
   */
  failed: number;
  /** The statistics of each metric, by its name. It is empty if all of those runs failed. */
  metrics: Record<string, Stats>;
}

export interface SampledPoint extends Point {
  /** By metric, one value for each run. */
  samples: Map<string, number[]>;
}

/** Returns a point for each condition and set of measurement labels, sorted by labels. Warm-ups are left out. */
export function pointsOf({ runs, quantities }: Result): SampledPoint[] {
  const measured = runs.filter((run) => run.repetition > 0);
  const points = [...Map.groupBy(measured, (run) => keyOf(run.condition)).values()].flatMap((repeats) => {
    const condition = repeats[0]?.condition;
    const good = repeats.filter((run) => run.error === undefined);
    const failed = repeats.length - good.length;
    const measures = good.flatMap((run) => oncePerRun(run.measures));
    if (measures.length === 0) return [{ labels: { ...condition }, failed, metrics: {}, samples: new Map() }];
    return byLabels(measures).map(({ labels, samples }) => ({
      labels: { ...condition, ...labels },
      failed,
      metrics: Object.fromEntries([...samples].map(([name, values]) => [name, statsOf(values)])),
      samples,
    }));
  });
  const labels = points.map((point) => point.labels);
  const compare = compareBy(namesIn(labels, quantities));
  return points.sort((a, b) => compare(a.labels, b.labels));
}

/** Averages a point that one run measured twice. Counting it as two repetitions would make the interval too narrow. */
function oncePerRun(measures: Measurement[]): Measurement[] {
  return byLabels(measures).map(({ labels, samples }) => ({
    labels,
    values: Object.fromEntries([...samples].map(([name, values]) => [name, mean(values)])),
  }));
}

function byLabels(measures: Measurement[]): Pick<SampledPoint, 'labels' | 'samples'>[] {
  return [...Map.groupBy(measures, (measure) => keyOf(measure.labels)).values()].map((alike) => {
    const samples = new Map<string, number[]>();
    for (const [name, value] of alike.flatMap((measure) => Object.entries(measure.values))) {
      if (value === undefined || !Number.isFinite(value)) continue;
      if (!samples.has(name)) samples.set(name, []);
      samples.get(name)?.push(value);
    }
    return { labels: alike[0]?.labels ?? {}, samples };
  });
}

export type Failure = Required<Pick<RunRecord, 'number' | 'repetition' | 'condition' | 'error'>>;

/** The content of summary.json. */
export interface Summary extends Omit<Result, 'planned' | 'runs' | 'figures'> {
  /** The version of this format. */
  format: number;
  /**
   * The counts `{planned, done, failed}`, which include the warm-ups. A run that started is either done or
   * failed.
   */
  runs: { planned: number; done: number; failed: number };
  /** Each run that failed or was cut short, as `{number, repetition, condition, error}`. */
  failures: Failure[];
  /** The warnings of all runs, each once. */
  warnings: string[];
  /** The measured points, in the order of their labels. */
  points: Point[];
}

export function summarize(result: Result, points: Point[] = pointsOf(result)): Summary {
  const { planned, runs, figures: _, ...provenance } = result;
  const failures = runs.flatMap(({ number, repetition, condition, error }) =>
    error === undefined ? [] : [{ number, repetition, condition, error }],
  );
  return {
    format: RESULT_FORMAT,
    ...provenance,
    runs: { planned, done: runs.length - failures.length, failed: failures.length },
    failures,
    warnings: [...new Set(runs.flatMap((run) => run.warnings))],
    points: points.map(({ labels, failed, metrics }) => ({ labels, failed, metrics })),
  };
}
