import { max, mean, quantile } from 'simple-statistics';

type Source<Key extends string> = readonly Partial<Record<Key, number>>[];

/** Each gives undefined if nothing has that key. */
function over(
  statistic: (values: number[]) => number,
): <Key extends string>(all: Source<Key>, key: Key) => number | undefined {
  return (all, key) => {
    const values = all.flatMap((each) => each[key] ?? []);
    return values.length > 0 ? statistic(values) : undefined;
  };
}

export const meanOf = over(mean);
export const peakOf = over(max);
export const p95Of = over((values) => quantile(values, 0.95));
