import type { Command } from 'commander';
import { createAuto } from '../../lib/forecast/auto.ts';
import { HISTORY, splitCommand, TIME_LIMIT } from '../../lib/forecast/command/settings.ts';
import { createEma, DEFAULT_EMA_N } from '../../lib/forecast/ema.ts';
import type { Predictor } from '../../lib/forecast/predictor.ts';
import { DEFAULT_ORDER } from '../../lib/forecast/sarima-order.ts';
import { EdgetideError } from '../../lib/model/errors.ts';
import { parseTimeZone } from '../../lib/model/time-zone.ts';
import { rangeOption, wholeOption } from './options.ts';

export const MODELS = ['auto', 'ema', 'sarima', 'command'] as const;
export type ModelName = (typeof MODELS)[number];
type AnyPredictor = Predictor<unknown>;

export interface PredictorFlags {
  n?: string;
  order?: string;
  seasonal?: string;
  timeZone?: string;
  command?: string;
  timeLimit?: number;
  history?: number;
}

export function addPredictorOptions(command: Command, defaultSeasonal: string): Command {
  return command
    .option('--n <intervals>', `the span of the EMA (default: ${DEFAULT_EMA_N})`)
    .option('--order <p,d,q>', `the SARIMA order (default: ${DEFAULT_ORDER})`)
    .option('--seasonal <P,D,Q,m>', `the seasonal order; 0,0,0,0 for none (default: ${defaultSeasonal})`)
    .option('--command <command>', 'a predictor of your own that speaks JSON lines, such as "python3 predict.py"')
    .option(
      '--time-limit <seconds>',
      `the limit for each of the command’s answers (default: ${TIME_LIMIT.default})`,
      rangeOption(TIME_LIMIT.least, TIME_LIMIT.most),
    )
    .option(
      '--history <intervals>',
      `the most that the command is sent at once (default: ${HISTORY.default})`,
      wholeOption(HISTORY.least, HISTORY.most),
    );
}

/** `seasonal` is the seasonal order for a SARIMA whose flags give none. */
export async function predictorOf(model: ModelName, flags: PredictorFlags, seasonal: string): Promise<AnyPredictor> {
  if (model === 'auto') return createAuto(parseTimeZone(flags.timeZone ?? 'UTC'));
  if (model === 'command') return commandPredictorOf(flags);
  if (model === 'ema') return createEma(flags.n === undefined ? DEFAULT_EMA_N : wholeFlag('--n', flags.n));
  if (flags.order !== undefined && flags.seasonal === undefined) {
    console.error(`Using --seasonal ${seasonal}; for no season, pass --seasonal 0,0,0,0.`);
  }
  const { createSarima, parseSarimaOrder } = await import('../../lib/forecast/sarima.ts');
  return createSarima(parseSarimaOrder(flags.order ?? DEFAULT_ORDER, flags.seasonal ?? seasonal));
}

async function commandPredictorOf(flags: PredictorFlags): Promise<AnyPredictor> {
  const { command, timeLimit = TIME_LIMIT.default, history = HISTORY.default } = flags;
  if (command === undefined) {
    throw new EdgetideError('invalid', 'No command is given.', 'Add one, such as --command "python3 predict.py".');
  }
  const { createCommandPredictor } = await import('../../lib/forecast/command.ts');
  return createCommandPredictor({ words: splitCommand(command), timeLimit, history });
}

export function wholeFlag(flag: string, text: string): number {
  if (/^\d+$/.test(text)) return Number(text);
  throw new EdgetideError('invalid', `${flag} cannot be ${JSON.stringify(text)}.`, 'Use a whole number, 1 or more.');
}
