import { stepsToCover } from '../../lib/forecast/predictor.ts';
import { forecasterOf } from './forecasts.ts';
import { type PolicySettings, variantsOf } from './policies.ts';
import { playPolicy, type RequestReplay } from './requests/run.ts';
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
  /** With this, single requests are played, and `trace` counts them. */
  replay?: RequestReplay;
  sweep: boolean;
  /** `done` is the finished share of the whole backtest, from 0 to 1. */
  onProgress?(policy: PolicyName, done: number): void;
}

async function runPolicy(
  policy: PolicyName,
  request: BacktestRequest,
  onDone: (share: number) => void,
): Promise<Run[]> {
  const { trace, settings, conditions, sweep } = request;
  const { interval, startup } = conditions;
  const demands = trace.rows.map(({ demand }) => demand);
  const variants = variantsOf(policy, settings, conditions, demands).slice(0, sweep ? undefined : 1);
  const runs = variants.map(({ scaler, ...run }) => ({
    run,
    played: new Simulation(scaler, conditions, demands.length),
  }));
  const predictor = settings.predictors[policy];
  // Only `auto` provides for the start-up time.
  const steps = policy === 'auto' ? stepsToCover(startup, interval) : 1;
  const forecastAfter = predictor && forecasterOf(predictor, trace.rows, interval, steps);

  for (let from = 0; from < demands.length; from += ROWS_AT_ONCE) {
    const to = Math.min(from + ROWS_AT_ONCE, demands.length);
    const forecasts: (LoadForecast | undefined)[] = [];
    for (let row = from; forecastAfter && row < to; row++) forecasts.push(await forecastAfter(row));
    for (const { played } of runs) {
      for (let row = from; row < to; row++) played.play(row, demands[row] ?? null, forecasts[row - from]);
    }
    onDone(to / demands.length);
  }
  return runs.map(({ run, played: { counts, score } }) => ({ policy, ...run, counts, score }));
}

/** Replays a trace through the same forecast and optimizer code as a live fleet. */
export async function runBacktest(request: BacktestRequest): Promise<Omit<Backtest, 'notes'>> {
  const { trace, policies, settings, conditions, replay, sweep, onProgress } = request;
  const { interval, capacity, firstScored } = conditions;
  const requests = replay?.workload.times.length;
  const backtest = { trace, interval, capacity, requests, firstScored, runs: [] as Run[], sweep: [] as Run[] };
  for (const [i, policy] of policies.entries()) {
    const onDone = (share: number): void => onProgress?.(policy, (i + share) / policies.length);
    const runs = await (replay
      ? playPolicy(policy, settings, replay, sweep, onDone)
      : runPolicy(policy, request, onDone));
    backtest.runs.push(...runs.slice(0, 1));
    backtest.sweep.push(...runs.slice(1));
  }
  return backtest;
}
