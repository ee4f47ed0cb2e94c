import { createAuto } from '../../../lib/forecast/auto.ts';
import { createEma, DEFAULT_EMA_N } from '../../../lib/forecast/ema.ts';
import { forecastAfter } from '../../../lib/forecast/one-off.ts';
import type { Predictor } from '../../../lib/forecast/predictor.ts';
import { createSarima } from '../../../lib/forecast/sarima.ts';
import { MOST_REPLICAS } from '../../../lib/model/service.ts';
import { instancesFor } from '../../../lib/optimizer/sizing.ts';
import type { PREDICTORS, ScenarioOf } from '../scenario/schema.ts';

export type PredictorName = (typeof PREDICTORS)[number];

export interface Round {
  demand: number;
  forecast: number;
  wanted: number;
  /** What would have been wanted with the demand known. */
  needed: number;
}

type Cycle = Pick<ScenarioOf<'elasticity'>, 'pattern' | 'season' | 'rounds' | 'capacity' | 'period'>;

function predictorOf(name: PredictorName, season: number): Predictor<unknown> {
  if (name === 'ema') return createEma(DEFAULT_EMA_N);
  return name === 'auto' ? createAuto('UTC') : createSarima({ p: 0, d: 1, q: 0, P: 0, D: 1, Q: 0, m: season });
}

/** The first season only trains. Each later round is sized from the rounds before it, as the paper's optimizer does. */
export async function roundsOf(cycle: Cycle, name: PredictorName): Promise<Round[]> {
  const { pattern, season = pattern.length, rounds: count = pattern.length, capacity, period } = cycle;
  const demands = Array.from({ length: season + count }, (_, index) => pattern[index % pattern.length] ?? 0);
  const predictor = predictorOf(name, season);
  const sized = (demand: number): number => Math.min(Math.max(instancesFor(demand, capacity), 1), MOST_REPLICAS);
  const rounds: Round[] = [];
  for (const [index, demand] of demands.slice(season).entries()) {
    const seen = demands.slice(0, season + index);
    const [forecast = 0] = (await forecastAfter(predictor, seen, 1, { time: 0, interval: period })).values;
    rounds.push({ demand, forecast, wanted: sized(forecast), needed: sized(demand) });
  }
  return rounds;
}
