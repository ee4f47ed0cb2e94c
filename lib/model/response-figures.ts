import type { ResponseFigures } from './response-series.ts';
import { RESPONSE_BOUNDS_MS, type Responses } from './responses.ts';

/** The part of a report that history keeps. */
export type ResponseCounts = Pick<Responses, 'counts' | 'errors'>;

export function mergeResponses(all: readonly ResponseCounts[]): ResponseCounts {
  const merged = { counts: Array<number>(RESPONSE_BOUNDS_MS.length + 1).fill(0), errors: 0 };
  for (const { counts, errors } of all) {
    for (const [at, count] of counts.entries()) merged.counts[at] = (merged.counts[at] ?? 0) + count;
    merged.errors += errors;
  }
  return merged;
}

/**
 * Returns the time within which `rank` requests were answered. As in Prometheus, the requests of a bucket are taken as
 * evenly spread, and those beyond the last bound are given that bound.
 */
function timeOfRank(counts: readonly number[], rank: number): number {
  let [faster, lower] = [0, 0];
  for (const [at, upper] of RESPONSE_BOUNDS_MS.entries()) {
    const count = counts[at] ?? 0;
    if (faster + count >= rank) return lower + ((upper - lower) * (rank - faster)) / count;
    [faster, lower] = [faster + count, upper];
  }
  return lower;
}

export function responseFigures({ counts, errors }: ResponseCounts): ResponseFigures {
  const requests = counts.reduce((sum, count) => sum + count, 0);
  if (requests === 0) return { requests, median: null, p99: null, errors: null };
  const percentile = (share: number): number => Number(timeOfRank(counts, share * requests).toPrecision(3));
  return { requests, median: percentile(0.5), p99: percentile(0.99), errors: Math.min(errors / requests, 1) };
}
