/** From a value to its place on an axis: 0 at the left or bottom, 1 at the right or top. */
export type Scale = (value: number) => number;

export interface Tick {
  place: number;
  label: string;
}

export function linearScale(low: number, high: number): Scale {
  return (value) => (high > low ? (value - low) / (high - low) : 0);
}

export function logScale(low: number, high: number): Scale {
  const scale = linearScale(Math.log(low), Math.log(high));
  return (value) => scale(Math.log(value));
}

export function quantile(values: number[], share: number): number {
  return values.toSorted((a, b) => a - b)[Math.floor(share * (values.length - 1))] ?? 0;
}
