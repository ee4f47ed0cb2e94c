import type { Request } from '../generator/generator.ts';
import type { Values } from '../results/result.ts';
import { meanOf, p95Of } from '../run/aggregate.ts';
import type { Bench } from '../run/kind.ts';

/** Times are those of the requests that succeeded, and `errors` is the share of the rest. */
export function deliveryOf(requests: readonly Request[]): Values {
  const served = requests.filter(({ error }) => !error);
  const times = ['lookup', 'response', 'download', 'total', 'throughput'] as const;
  return {
    ...Object.fromEntries(times.map((key) => [key, meanOf(served, key)])),
    totalP95: p95Of(served, 'total'),
    errors: requests.length > 0 ? 100 * (1 - served.length / requests.length) : undefined,
  };
}

export function checkSomeServed(requests: readonly Request[]): void {
  if (requests.every(({ error }) => error)) throw new Error(`Every request failed: ${requests[0]?.error}.`);
}

/** Shows early that clients cannot reach it, and keeps the cost of a first request out of what is measured. */
export async function firstRequests(bench: Bench, count: number, range?: number): Promise<void> {
  const arrivals = new Array<number>(count).fill(0);
  checkSomeServed(await bench.play({ arrivals, range }, { batch: 0 }));
}
