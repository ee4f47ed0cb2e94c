// Prometheus's text format. A fleet of 1,000 services has over 50,000 series, for which prom-client's objects would hold
// up the event loop, and so DNS, for a quarter of a second at each scrape.

export interface Metric {
  /** Without the prefix that all of them have. */
  name: string;
  type: 'gauge' | 'counter' | 'histogram';
  help: string;
  labels: readonly string[];
}

/** An unknown value gives no series, since no data is not zero. No two of a metric may have the same labels. */
export type Reading = [labels: string[], value: number | boolean | null | undefined];

export const PREFIX = 'edgetide_';

const SPECIAL = /[\\"\n]/;

function escaped(value: string): string {
  return SPECIAL.test(value) ? value.replace(/[\\"]/g, '\\$&').replaceAll('\n', '\\n') : value;
}

function numberText(value: number): string {
  if (Math.abs(value) !== Infinity) return String(value);
  return value > 0 ? '+Inf' : '-Inf';
}

/** The labels as they stand between a series' braces. */
export function labelText(names: readonly string[], values: readonly string[]): string {
  return names.reduce((text, name, at) => `${text}${text && ','}${name}="${escaped(values[at] ?? '')}"`, '');
}

export function seriesLine(name: string, labels: string, value: number): string {
  return `${PREFIX}${name}${labels && `{${labels}}`} ${numberText(value)}\n`;
}

export function headingOf({ name, type, help }: Metric): string {
  return `# HELP ${PREFIX}${name} ${help}\n# TYPE ${PREFIX}${name} ${type}\n`;
}

/** For a gauge or a counter. */
export function metricText(metric: Metric, readings: readonly Reading[]): string {
  // Joining makes one flat string, where `+=` would keep every piece alive.
  const lines = [headingOf(metric)];
  for (const [values, value] of readings) {
    if (value === undefined || value === null) continue;
    lines.push(seriesLine(metric.name, labelText(metric.labels, values), Number(value)));
  }
  return lines.join('');
}

/** In UTF-8. Each metric is encoded as soon as it is written, so that its many small strings die young. */
export function encodeMetric(metric: Metric, readings: readonly Reading[]): Buffer {
  return Buffer.from(`${metricText(metric, readings)}\n`);
}
