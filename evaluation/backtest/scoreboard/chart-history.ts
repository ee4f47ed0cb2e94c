import type { BoardChart } from '../../../lib/model/comparison.ts';
import type { Counted } from '../replay.ts';

/** The limit for each of a chart's two lists, `latest` and `whole`. */
export const MAX_POINTS = 240;

/** A time, the demand, and a forecast for each column. */
type ChartRow = (number | null)[];

function mean(a: ChartRow, b: ChartRow, shareOfB: number): ChartRow {
  return Array.from({ length: Math.max(a.length, b.length) }, (_, column) => {
    const [first = null, second = null] = [a[column], b[column]];
    if (column === 0 || first === null || second === null) return first ?? second;
    return first + (second - first) * shareOfB;
  });
}

/** Keeps demand and its forecasts in bounded memory: the latest intervals exactly, and the whole run as means. */
export class ChartHistory {
  readonly #predictors: string[];
  #latest: ChartRow[];
  #whole: ChartRow[];
  #stride: number;
  /** How many intervals the last point of `#whole` holds so far. */
  #filled: number;

  /** Continues from `chart`, whose `whole` covers that many `intervals`. */
  constructor(chart?: BoardChart, intervals: number = 0) {
    this.#predictors = [...(chart?.predictors ?? [])];
    this.#latest = [...(chart?.latest ?? [])];
    this.#whole = [...(chart?.whole ?? [])];
    this.#stride = chart?.stride ?? 1;
    this.#filled = intervals % this.#stride || this.#stride;
  }

  add({ time, interval, demand }: Counted, forecasts: ReadonlyMap<string, number | null>): void {
    for (const name of forecasts.keys()) if (!this.#predictors.includes(name)) this.#predictors.push(name);
    const point = [time, demand, ...this.#predictors.map((name) => forecasts.get(name) ?? null)];
    const last = this.#latest.at(-1)?.[0] ?? Number.NaN;
    // The clock has stepped back. A chart's times must rise, so it starts again.
    if (time <= last) {
      this.#latest = [];
      this.reset();
    }
    // An empty row marks a gap, so that the chart's lines do not bridge it.
    if (time - last > 1500 * interval) this.#latest.push([last + 1000 * interval]);
    this.#latest.push(point);
    this.#latest.splice(0, this.#latest.length - MAX_POINTS);
    this.#addToWhole(point);
  }

  /** The chart of the whole run shows what was scored, so it is reset with the scores. */
  reset(): void {
    this.#whole = [];
    this.#stride = this.#filled = 1;
  }

  chart(predictors: string[]): BoardChart {
    const columns = [
      1,
      ...predictors.map((name) => this.#predictors.indexOf(name)).map((at) => (at < 0 ? -1 : at + 2)),
    ];
    const rounded = (value: number | null = null): number | null => value && Number(value.toPrecision(6));
    const project = (point: ChartRow): ChartRow => [
      point[0] ?? null,
      ...columns.map((column) => rounded(point[column])),
    ];
    return { predictors, latest: this.#latest.map(project), whole: this.#whole.map(project), stride: this.#stride };
  }

  #addToWhole(point: ChartRow): void {
    const open = this.#filled < this.#stride && this.#whole.pop();
    if (!open && this.#whole.length >= MAX_POINTS) {
      this.#whole = this.#whole.flatMap((each, at, all) => (at % 2 ? [] : [mean(each, all[at + 1] ?? each, 0.5)]));
      this.#stride *= 2;
    }
    this.#filled = open ? this.#filled + 1 : 1;
    this.#whole.push(open ? mean(open, point, 1 / this.#filled) : point);
  }
}
