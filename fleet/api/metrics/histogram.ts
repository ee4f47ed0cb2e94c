import { labelText, type Metric, PREFIX, seriesLine } from './exposition.ts';

export interface HistogramMetric extends Metric {
  /** The upper bound of each bucket but the last, which has none. */
  bounds: readonly number[];
  /** Each bucket's line, up to the labels of its series. */
  lineStarts: readonly string[];
}

export function histogramMetric(metric: Omit<HistogramMetric, 'type' | 'lineStarts'>): HistogramMetric {
  const lineStarts = [...metric.bounds, '+Inf'].map((most) => `${PREFIX}${metric.name}_bucket{le="${most}",`);
  return { ...metric, type: 'histogram', lineStarts };
}

/** One set of labels of a histogram. */
export class Histogram {
  readonly #metric: HistogramMetric;
  readonly #labels: string;
  /** How many fell in each bucket, and in no earlier one. */
  #counts: number[];
  #sum = 0;
  #encoded: Buffer | undefined;

  constructor(metric: HistogramMetric, labels: readonly string[]) {
    this.#metric = metric;
    this.#labels = labelText(metric.labels, labels);
    this.#counts = metric.lineStarts.map(() => 0);
  }

  observe(value: number): void {
    const bucket = this.#metric.bounds.filter((most) => most < value).length;
    const counts = this.#counts.map((_, at) => Number(at === bucket));
    this.add(counts, value);
  }

  /** Takes in values that were counted elsewhere, in the same buckets. */
  add(counts: readonly number[], total: number): void {
    this.#counts = this.#counts.map((count, at) => count + (counts[at] ?? 0));
    this.#sum += total;
    this.#encoded = undefined;
  }

  /** Its lines in UTF-8. They are kept until it changes, since histograms are most of a scrape. */
  get encoded(): Buffer {
    this.#encoded ??= Buffer.from(this.#text());
    return this.#encoded;
  }

  #text(): string {
    const { name, lineStarts } = this.#metric;
    const labels = this.#labels;
    let [text, atMost] = ['', 0];
    for (const [at, start] of lineStarts.entries()) {
      atMost += this.#counts[at] ?? 0;
      text += `${start}${labels}} ${atMost}\n`;
    }
    return text + seriesLine(`${name}_sum`, labels, this.#sum) + seriesLine(`${name}_count`, labels, atMost);
  }
}
