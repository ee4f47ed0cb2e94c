import type { SarimaOrder } from './sarima-order.ts';

function lagsOf({ d, D, m }: SarimaOrder): number[] {
  return [...new Array<number>(D).fill(m), ...new Array<number>(d).fill(1)];
}

function differenceAt(samples: number[], lag: number): number[] {
  return samples.slice(lag).map((value, index) => value - (samples[index] as number));
}

/** Returns the series after its d plain and D seasonal differences, which is what the AR and MA terms describe. */
export function difference(samples: number[], order: SarimaOrder): number[] {
  return lagsOf(order).reduce(differenceAt, samples);
}

/** Returns the values that follow `samples` if its differences continue as `future`. It needs d + D*m samples. */
export function undoDifferences(samples: number[], order: SarimaOrder, future: number[]): number[] {
  return undoLags(samples, lagsOf(order), future);
}

function undoLags(samples: number[], [lag, ...rest]: number[], future: number[]): number[] {
  if (lag === undefined) return future;
  const values = samples.slice(-lag);
  for (const change of undoLags(differenceAt(samples, lag), rest, future)) {
    values.push((values[values.length - lag] as number) + change);
  }
  return values.slice(lag);
}

/** Forecasts the value of one season ago or, where the samples do not reach back that far, the last value. */
export function repeatSeason(samples: number[], season: number, steps: number): number[] {
  const lag = Math.max(season, 1);
  const last = samples.at(-1) ?? 0;
  return Array.from({ length: steps }, (_, step) => samples[samples.length - lag + (step % lag)] ?? last);
}

export function meanOf(samples: number[]): number {
  // Summing offsets from the first sample keeps the mean of a constant series exact.
  const first = samples[0] ?? 0;
  return first + samples.reduce((sum, value) => sum + (value - first), 0) / samples.length;
}

export function largestMagnitude(values: number[]): number {
  return values.reduce((largest, value) => Math.max(largest, Math.abs(value)), 0);
}
