export function zeros(length: number): number[] {
  return new Array<number>(length).fill(0);
}

/** One step of an average that forgets at `rate`. Until it has 1/rate values it is their plain mean. */
export function smooth(average: number, value: number, rate: number, count: number = Infinity): number {
  return average + Math.max(rate, 1 / count) * (value - average);
}
