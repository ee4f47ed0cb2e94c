import assert from 'node:assert/strict';
import type { Forecast, Predictor } from '../../lib/forecast/predictor.ts';
import { createSarima, parseSarimaOrder, type SarimaState } from '../../lib/forecast/sarima.ts';
import { forecastAfter } from '../../lib/forecast/series.ts';

export const PROPERTY_RUNS = { seed: 20, numRuns: 100 };

/** Seven intervals of 100, then three of 20. */
export function cycleAt(index: number): number {
  return index % 10 < 7 ? 100 : 20;
}

export function listOf<Item>(length: number, itemAt: (index: number) => Item): Item[] {
  return Array.from({ length }, (_, index) => itemAt(index));
}

/** Irregular enough to need a fit, and the same on every run. */
export function noisyAt(index: number): number {
  return cycleAt(index) + ((index * index * 7919) % 23);
}

export function sarima(order: string, seasonal = ''): Predictor<SarimaState> {
  return createSarima(parseSarimaOrder(order, seasonal));
}

export function forecastOf<State>(predictor: Predictor<State>, values: number[], steps = 1): Promise<Forecast> {
  return forecastAfter(predictor, values, steps);
}

export function assertNear(actual: number | undefined, expected: number, share: number): void {
  assert.ok(Math.abs(Number(actual) - expected) <= share * expected, `${actual} is not within ${share} of ${expected}`);
}
