import { bisect, mean, quantileSorted, sampleStandardDeviation } from 'simple-statistics';

export interface Stats {
  n: number;
  mean: number;
  median: number;
  q1: number;
  q3: number;
  min: number;
  max: number;
  /** Of a sample, so null for a single value. */
  sd: number | null;
  /** Of the mean, by Student's t. */
  ci95: [low: number, high: number] | null;
}

/** Of one value or more. */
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

/** The two-sided critical value. simple-statistics has the t statistic, but not its distribution. */
export function studentT95(degrees: number): number {
  let value = criticalValues.get(degrees);
  if (value === undefined) {
    const angle = bisect((guess: number) => shareWithin(guess, degrees) - 0.95, 0, Math.PI / 2, 100, 1e-13);
    value = Math.sqrt(degrees) * Math.tan(angle);
    criticalValues.set(degrees, value);
  }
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
