import type { Command } from 'commander';
import { createAuto } from '../../forecast/auto.ts';
import { createEma, DEFAULT_EMA_N } from '../../forecast/ema.ts';
import type { Predictor } from '../../forecast/predictor.ts';
import { DEFAULT_ORDER } from '../../forecast/sarima-order.ts';
import { EdgetideError } from '../../model/errors.ts';
import { parseTimeZone } from '../../model/time-zone.ts';

export const MODELS = ['auto', 'ema', 'sarima'] as const;
export type ModelName = (typeof MODELS)[number];

export interface PredictorFlags {
  n?: string;
  order?: string;
  seasonal?: string;
  timeZone?: string;
}

export function addPredictorOptions(command: Command, defaultSeasonal: string): Command {
  return command
    .option('--n <intervals>', `the span of the EMA (default: ${DEFAULT_EMA_N})`)
    .option('--order <p,d,q>', `the SARIMA order (default: ${DEFAULT_ORDER})`)
    .option('--seasonal <P,D,Q,m>', `the seasonal order; 0,0,0,0 for none (default: ${defaultSeasonal})`);
}

export async function predictorOf(
  model: ModelName,
  flags: PredictorFlags,
  defaultSeasonal: string,
): Promise<Predictor<unknown>> {
  if (model === 'auto') return createAuto(parseTimeZone(flags.timeZone ?? 'UTC'));
  if (model === 'ema') return createEma(flags.n === undefined ? DEFAULT_EMA_N : wholeFlag('--n', flags.n));
  if (flags.order !== undefined && flags.seasonal === undefined) {
    console.error(`Using --seasonal ${defaultSeasonal}; for no season, pass --seasonal 0,0,0,0.`);
  }
  const { createSarima, parseSarimaOrder } = await import('../../forecast/sarima.ts');
  return createSarima(parseSarimaOrder(flags.order ?? DEFAULT_ORDER, flags.seasonal ?? defaultSeasonal));
}

export function wholeFlag(flag: string, text: string): number {
  if (/^\d+$/.test(text)) return Number(text);
  throw new EdgetideError('invalid', `${flag} cannot be ${JSON.stringify(text)}.`, 'Use a whole number, 1 or more.');
}
