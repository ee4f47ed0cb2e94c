/** Arrivals as they are counted, in readings of any length. Both lists are running sums, oldest first. */
export interface Trail {
  /** In milliseconds. */
  times: number[];
  totals: number[];
  /** Milliseconds with no arrival since the last reading, which the next one takes on. */
  quiet: number;
  /** The total when the current interval began. */
  atTick: number;
}

/** What the instances can serve: `count` arrivals in an interval of `spanMs`. */
export interface Supply {
  count: number;
  spanMs: number;
}

// A Poisson stream gets this far above its mean in one window about once in a million looks. An interval holds
// a few thousand, many of them overlapping, which keeps false bursts well under 1% of intervals at full load.
const SURPRISING = 11;
// Windows have 3, 6, 12... readings, so the longest looks back 38 s at ten readings a second.
const MOST_READINGS = 384;

export function startTrail(): Trail {
  return { times: [0], totals: [0], quiet: 0, atTick: 0 };
}

export function extendTrail(trail: Trail, count: number, spanMs: number): void {
  const { times, totals } = trail;
  trail.quiet += spanMs;
  if (count === 0) return;
  times.push(Number(times.at(-1)) + trail.quiet);
  totals.push(Number(totals.at(-1)) + count);
  trail.quiet = 0;
  if (times.length <= MOST_READINGS + 1) return;
  times.shift();
  totals.shift();
}

export function markTick(trail: Trail): void {
  trail.atTick = Number(trail.totals.at(-1));
}

/** By the log of the likelihood ratio of two Poisson streams: one at the rate seen, and one at the rate expected. */
function isSurprising(count: number, expected: number): boolean {
  return count > expected && count * Math.log(count / expected) - (count - expected) > SURPRISING;
}

/** The `length` readings that end `back` readings ago. */
function stretch({ times, totals }: Trail, length: number, back = 0): Supply {
  const last = times.length - 1 - back;
  const across = (sums: number[]): number => Number(sums[last]) - Number(sums[last - length]);
  return { count: across(totals), spanMs: across(times) };
}

function rateOf({ count, spanMs }: Supply): number {
  return count / spanMs;
}

function outruns({ count, spanMs }: Supply, supply: Supply): boolean {
  return spanMs <= supply.spanMs && isSurprising(count, rateOf(supply) * spanMs);
}

/** The first sign of a burst, which one batch of clients can give too. */
export function isStirring(trail: Trail, supply: Supply): boolean {
  for (let length = 1; length < trail.times.length; length *= 2) {
    if (outruns(stretch(trail, length), supply)) return true;
  }
  return false;
}

/** Per millisecond, if arrivals have kept up a rate that the supply cannot meet. */
function sustainedRate(trail: Trail, supply: Supply): number | undefined {
  for (let third = 1; 3 * third < trail.times.length; third *= 2) {
    const whole = stretch(trail, 3 * third);
    if (!outruns(whole, supply)) continue;
    // A weak third marks a batch, which says nothing of the rest of the interval, or a rise too new to measure.
    const weakest = Math.min(...[0, 1, 2].map((i) => rateOf(stretch(trail, third, i * third))));
    if (weakest < (rateOf(whole) + rateOf(supply)) / 2) continue;
    // The rise may have begun within the first third. Two standard deviations on top make one decision enough.
    const { count, spanMs } = stretch(trail, 2 * third);
    return (count + 2 * Math.sqrt(count)) / spanMs;
  }
  return undefined;
}

/** Demand per interval, if the trail shows beyond chance that it outruns the supply. */
export function burstIn(trail: Trail, supply: Supply): number | undefined {
  const soFar = Number(trail.totals.at(-1)) - trail.atTick;
  const projected = Math.round((sustainedRate(trail, supply) ?? 0) * supply.spanMs);
  const demand = Math.max(projected, isSurprising(soFar, supply.count) ? soFar : 0);
  return demand > supply.count ? demand : undefined;
}
