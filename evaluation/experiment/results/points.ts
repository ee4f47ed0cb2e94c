import { mean } from 'simple-statistics';
import { compareBy, keyOf, namesIn } from './labels.ts';
import type { Labels, Measure, Result } from './result.ts';
import { type Stats, statsOf } from './stats.ts';

export interface Point {
  labels: Labels;
  /** How many measured runs of its condition failed. */
  failed: number;
  /** Empty if they all did. */
  metrics: Record<string, Stats>;
}

export interface SampledPoint extends Point {
  /** By metric, one value for each run. */
  samples: Map<string, number[]>;
}

/** One for each condition and measure's labels, over all runs but the warm-ups, in the order of their labels. */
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

/** A run that measured a point twice is still one repetition, or the interval would be too narrow. */
function oncePerRun(measures: Measure[]): Measure[] {
  return byLabels(measures).map(({ labels, samples }) => ({
    labels,
    values: Object.fromEntries([...samples].map(([name, values]) => [name, mean(values)])),
  }));
}

function byLabels(measures: Measure[]): Pick<SampledPoint, 'labels' | 'samples'>[] {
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
