import { max, mean, quantile } from 'simple-statistics';
import type { ClientRecord } from '../generator/bottleneck.ts';
import type { GeneratorLoad } from '../generator/generator.ts';
import { batchArrivals } from '../load.ts';
import type { FigureSpec, Labels, Measurement, SampleRow, Values } from '../results/result.ts';
import type { HostImages } from '../run/images.ts';
import type { ExperimentService } from '../run/service.ts';
import type { UsageMonitor } from '../run/usage.ts';
import type { PlacedVariant } from '../run/variants.ts';
import type { Destination } from '../visit.ts';

/** The tools that a case uses during one run. */
export interface RunContext {
  service: ExperimentService;
  images: HostImages;
  usage: UsageMonitor;
  destination: Destination;
  signal: AbortSignal;
  /** Sends clients, at so many milliseconds from now, and records each under `labels`. */
  play(load: Pick<GeneratorLoad, 'arrivals' | 'range'>, labels?: Labels): Promise<ClientRecord[]>;
  record(row: SampleRow): void;
  warn(...warnings: string[]): void;
}

/** One combination of a scenario's factors. */
export interface Case {
  condition: Labels;
  placed: PlacedVariant[];
  /** Whether an image is pulled during the measurement, so that the repository's link matters. */
  pulls?: boolean;
  /** Runs before the cool-down, while the links are not yet shaped. */
  prepare(context: RunContext): Promise<void>;
  measure(context: RunContext): Promise<Measurement[]>;
}

/** The cases to run and the figures to draw, which each kind of scenario derives from its file. */
export interface Design {
  cases: Case[];
  figures: FigureSpec[];
  /** A first guess at how many seconds one run's measurement takes. */
  seconds: number;
  /** The requests in one run, for the kinds that can send enough to fill the memory. */
  requests?: number;
  notes?: string[];
}

type Readings<Key extends string> = readonly Partial<Record<Key, number>>[];
type Statistic = <Key extends string>(all: Readings<Key>, key: Key) => number | undefined;

/** The statistic leaves out the readings that lack the key, and is undefined if all do. */
function statisticOf(compute: (values: number[]) => number): Statistic {
  return (all, key) => {
    const values = all.flatMap((each) => each[key] ?? []);
    return values.length > 0 ? compute(values) : undefined;
  };
}

export const meanOf = statisticOf(mean);
export const peakOf = statisticOf(max);
const p95Of = statisticOf((values) => quantile(values, 0.95));

/** Returns the times of the requests that succeeded, and as `errors` the percentage that failed. */
export function deliveryOf(requests: readonly ClientRecord[]): Values {
  const served = requests.filter(({ error }) => !error);
  const times = ['lookup', 'response', 'download', 'total', 'throughput'] as const;
  return {
    ...Object.fromEntries(times.map((key) => [key, meanOf(served, key)])),
    totalP95: p95Of(served, 'total'),
    errors: requests.length > 0 ? 100 * (1 - served.length / requests.length) : undefined,
  };
}

export function checkSomeServed(requests: readonly ClientRecord[]): void {
  if (requests.every(({ error }) => error)) throw new Error(`Every request failed: ${requests[0]?.error}.`);
}

/** Fails early if clients cannot reach the service, and keeps the cost of a first request out of the measurement. */
export async function firstRequests(context: RunContext, count: number, range?: number): Promise<void> {
  checkSomeServed(await context.play({ arrivals: batchArrivals(count, 0), range }, { batch: 0 }));
}
