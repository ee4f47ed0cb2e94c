import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { parse } from 'csv-parse/sync';

/** The three files of an experiment. */
export function outputsIn(dir) {
  const read = (name) => readFileSync(join(dir, name), 'utf8');
  const summary = JSON.parse(read('summary.json'));
  const pointsWith = (labels) =>
    summary.points.filter((point) => Object.entries(labels).every(([name, value]) => point.labels[name] === value));
  return {
    summary,
    rows: parse(read('samples.csv'), { columns: true, bom: true }),
    report: read('report.html'),
    /** Of every point that has these labels and the metric. */
    means: (metric, labels = {}) => pointsWith(labels).flatMap(({ metrics }) => metrics[metric]?.mean ?? []),
  };
}

/** That `count` points have each of the metrics, above zero. */
export function assertMeasured({ means }, metrics, count, labels = {}) {
  for (const metric of metrics) {
    const found = means(metric, labels);
    assert.ok(found.length === count && found.every((mean) => mean > 0), `${metric} is ${JSON.stringify(found)}`);
  }
}
