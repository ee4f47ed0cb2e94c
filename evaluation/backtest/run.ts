import { loadOver, stepsToCover } from '../../lib/forecast/predictor.ts';
import { extendSeries, startSeries } from '../../lib/forecast/series.ts';
import { type PolicySettings, type PolicySweep, sweepFor } from './policies.ts';
import type { Backtest, PolicyName, Run } from './result.ts';
import { type LoadForecast, type SimulatedFleet, Simulation } from './simulation.ts';
import type { Trace } from './trace.ts';

// Forecasts are made once for all of a policy's settings, and only this many are held at a time.
const ROWS_AT_ONCE = 500;

export interface BacktestRequest {
  trace: Trace;
  policies: readonly PolicyName[];
  settings: PolicySettings;
  conditions: SimulatedFleet;
  sweep: boolean;
  /** Of the whole backtest, from 0 to 1. */
  onProgress?(policy: PolicyName, done: number): void;
}

/** Returns the function that takes each row in turn, as the predictor's node takes each message. */
function forecasterFor(
  { predictor, looksAhead }: PolicySweep,
  { startup, interval }: SimulatedFleet,
): ((row: Trace['rows'][number], index: number) => Promise<LoadForecast | undefined>) | undefined {
  if (!predictor) return undefined;
  const steps = looksAhead ? stepsToCover(startup, interval) : 1;
  let series = startSeries(predictor);
  return async ({ time, demand }, index) => {
    if (demand === null) return undefined;
    series = await extendSeries(predictor, series, [
      { value: demand, time: time ?? index * interval * 1000, interval },
    ]);
    const forecast = await predictor.forecast(series.model, steps);
    return { load: loadOver(forecast), spread: forecast.spread };
  };
}

async function runPolicy(policy: PolicyName, request: BacktestRequest, onRow: (row: number) => void): Promise<Run[]> {
  const { trace, settings, conditions } = request;
  const demands = trace.rows.map(({ demand }) => demand);
  const policySweep = sweepFor(policy, settings, conditions, demands);
  const variants = [policySweep.chosen, ...(request.sweep ? policySweep.sweep : [])];
  const simulations = variants.map((variant) => ({
    variant,
    simulation: new Simulation(variant.scaler(), conditions, demands.length),
  }));
  const forecastAfter = forecasterFor(policySweep, conditions);
  for (let from = 0; from < demands.length; from += ROWS_AT_ONCE) {
    const rows = trace.rows.slice(from, from + ROWS_AT_ONCE);
    const forecasts: (LoadForecast | undefined)[] = [];
    if (forecastAfter) for (const [i, row] of rows.entries()) forecasts.push(await forecastAfter(row, from + i));
    for (const { simulation } of simulations) {
      for (let i = 0; i < rows.length; i++) simulation.play(from + i, demands[from + i] ?? null, forecasts[i]);
    }
    onRow(from + rows.length);
  }
  return simulations.map(({ variant: { setting, words }, simulation: { counts, score } }) => ({
    policy,
    setting,
    words,
    counts,
    score,
  }));
}

/** Replays a trace through the same forecast and optimizer code as a live fleet. */
export async function runBacktest(request: BacktestRequest): Promise<Omit<Backtest, 'notes'>> {
  const { trace, policies, conditions, onProgress } = request;
  const { interval, capacity, firstScored } = conditions;
  const backtest = { trace, interval, capacity, firstScored, runs: [] as Run[], sweep: [] as Run[] };
  for (const [i, policy] of policies.entries()) {
    const onRow = (row: number): void => onProgress?.(policy, (i + row / trace.rows.length) / policies.length);
    const runs = await runPolicy(policy, request, onRow);
    backtest.runs.push(...runs.slice(0, 1));
    backtest.sweep.push(...runs.slice(1));
  }
  return backtest;
}
