import type { Figure } from '../../lib/model/profile.ts';

// The median of 15 shrugs off 7 outliers, and follows a real change after 8.
const SAMPLES_KEPT = 15;

export function withSample<Sample>(samples: readonly Sample[] | undefined, sample: Sample): Sample[] {
  return [...(samples ?? []), sample].slice(-SAMPLES_KEPT);
}

/** Of two in the middle it takes the lower, since a mishap makes things slower and seldom quicker. */
export function figureOf(samples: readonly number[] | undefined): Figure | undefined {
  const median = samples?.toSorted((a, b) => a - b)[(samples.length - 1) >> 1];
  return median === undefined ? undefined : { median, samples: samples?.length ?? 0 };
}

export type Pull = readonly [bytes: number, ms: number];

/** In bytes per second: the median by bytes, since a small pull times the registry's answers more than the link. */
export function speedOf(pulls: readonly Pull[]): number | undefined {
  const rate = ([bytes, ms]: Pull): number => (1000 * bytes) / Math.max(ms, 1);
  // Layers that were already there make a large pull look instant, so none may outweigh two of the middle size.
  const middle = pulls.map(([bytes]) => bytes).sort((a, b) => a - b)[pulls.length >> 1] ?? 0;
  const weight = ([bytes]: Pull): number => Math.min(bytes, 1.5 * middle);
  let left = pulls.reduce((sum, pull) => sum + weight(pull), 0) / 2;
  for (const pull of pulls.toSorted((a, b) => rate(a) - rate(b))) {
    left -= weight(pull);
    if (left <= 0) return rate(pull);
  }
  return undefined;
}
