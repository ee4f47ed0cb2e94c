// Float arithmetic can turn a forecast of 100 into 100.00000000000001, which must not cost a sixth instance.
const ROUNDING_NOISE = 1e-9;

export function instancesFor(demand: number, capacity: number): number {
  return Math.max(0, Math.ceil(demand / capacity - ROUNDING_NOISE));
}

/** An average takes for ever to reach zero. Once nobody comes, a sliver of a request must not keep an instance. */
export function withoutTail(forecast: number, demand: number | null, capacity: number): number {
  return demand === 0 && forecast < Math.min(0.5, capacity / 40) ? 0 : forecast;
}

/** Rounded up to two decimals, so that a reason never says that 100 needs six instances of 20. */
export function shownDemand(demand: number): number {
  return Math.max(0, Math.ceil(demand * 100 - 1e-6)) / 100;
}
