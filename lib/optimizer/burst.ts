/** A service's recent arrivals, in readings of any length. Both lists are running sums, oldest first. */
export interface ArrivalLog {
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

// Steady Poisson arrivals pass this threshold about once in a million checks. An interval has a few thousand checks,
// many of them overlapping, which keeps false bursts well under 1% of intervals at full load.
const LEAST_LOG_LIKELIHOOD = 11;
// Windows have 3, 6, 12... readings, so the longest looks back 38 s at ten readings a second.
const MOST_READINGS = 384;

export function startArrivalLog(): ArrivalLog {
  return { times: [0], totals: [0], quiet: 0, atTick: 0 };
}

export function logArrivals(log: ArrivalLog, count: number, spanMs: number): void {
  const { times, totals } = log;
  log.quiet += spanMs;
  if (count === 0) return;
  times.push(Number(times.at(-1)) + log.quiet);
  totals.push(Number(totals.at(-1)) + count);
  log.quiet = 0;
  if (times.length <= MOST_READINGS + 1) return;
  times.shift();
  totals.shift();
}

export function markTick(log: ArrivalLog): void {
  log.atTick = Number(log.totals.at(-1));
}

/** Tests the log of the likelihood ratio of two Poisson streams: one at the rate seen, and one at the rate expected. */
function isBeyondChance(count: number, expected: number): boolean {
  return count > expected && count * Math.log(count / expected) - (count - expected) > LEAST_LOG_LIKELIHOOD;
}

/** Sums the `length` readings that end `back` readings ago. */
function arrivalsIn({ times, totals }: ArrivalLog, length: number, back = 0): Supply {
  const last = times.length - 1 - back;
  const across = (sums: number[]): number => Number(sums[last]) - Number(sums[last - length]);
  return { count: across(totals), spanMs: across(times) };
}

function rateOf({ count, spanMs }: Supply): number {
  return count / spanMs;
}

function outruns({ count, spanMs }: Supply, supply: Supply): boolean {
  return spanMs <= supply.spanMs && isBeyondChance(count, rateOf(supply) * spanMs);
}

/** Whether arrivals show the first sign of a burst. A single batch of clients can give it too. */
export function mayBeBurst(log: ArrivalLog, supply: Supply): boolean {
  for (let length = 1; length < log.times.length; length *= 2) {
    if (outruns(arrivalsIn(log, length), supply)) return true;
  }
  return false;
}

/** Returns arrivals per millisecond, if they have kept up a rate that the supply cannot meet. */
function sustainedRate(log: ArrivalLog, supply: Supply): number | undefined {
  for (let third = 1; 3 * third < log.times.length; third *= 2) {
    const whole = arrivalsIn(log, 3 * third);
    if (!outruns(whole, supply)) continue;
    // A weak third marks a batch, which says nothing of the rest of the interval, or a rise too new to measure.
    const weakest = Math.min(...[0, 1, 2].map((i) => rateOf(arrivalsIn(log, third, i * third))));
    if (weakest < (rateOf(whole) + rateOf(supply)) / 2) continue;
    // The rise may have begun within the first third. Two standard deviations on top make one decision enough.
    const { count, spanMs } = arrivalsIn(log, 2 * third);
    return (count + 2 * Math.sqrt(count)) / spanMs;
  }
  return undefined;
}

/** Returns the demand per interval, if the log shows beyond chance that it exceeds the supply. */
export function burstIn(log: ArrivalLog, supply: Supply): number | undefined {
  const soFar = Number(log.totals.at(-1)) - log.atTick;
  const projected = Math.round((sustainedRate(log, supply) ?? 0) * supply.spanMs);
  const demand = Math.max(projected, isBeyondChance(soFar, supply.count) ? soFar : 0);
  return demand > supply.count ? demand : undefined;
}
