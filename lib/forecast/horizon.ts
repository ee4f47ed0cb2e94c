import type { Forecast } from './predictor.ts';

// An instance that is ready this early in an interval serves nearly all of it.
const NEGLIGIBLE_SHARE = 0.1;
const MOST_STEPS = 60;

/** How many intervals a decision must provide for: what is ordered at the next one would not be ready in time. */
export function stepsToCover(startupSeconds: number, interval: number): number {
  return Math.min(1 + Math.max(Math.ceil(startupSeconds / interval - NEGLIGIBLE_SHARE), 0), MOST_STEPS);
}

/** The demand to provide for. */
export function loadOver({ values }: Forecast): number {
  return Math.max(...values);
}
