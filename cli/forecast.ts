import { Command } from 'commander';
import { createEma, DEFAULT_EMA_N } from '../forecast/ema.ts';
import type { Predictor } from '../forecast/predictor.ts';
import { DEFAULT_ORDER, DEFAULT_SEASONAL } from '../forecast/sarima-order.ts';
import { EdgetideError } from '../model/errors.ts';
import { addTraceOptions, readTraceFor, TRACE_ARGUMENT, type TraceFlags } from './support/trace-options.ts';

interface ForecastOptions extends TraceFlags {
  model?: string;
  n?: string;
  order?: string;
  seasonal?: string;
  steps: string;
  json?: boolean;
}

const MAX_STEPS = 100_000;
const MODEL_REMEDY = 'Use --model ema or --model sarima.';

export function forecastCommand(): Command {
  const command = new Command('forecast')
    .description('forecast the intervals that follow a demand trace')
    .argument('<trace>', TRACE_ARGUMENT)
    .option('--model <name>', 'ema or sarima (required)')
    .option('--n <intervals>', `the span of the EMA (default: ${DEFAULT_EMA_N})`)
    .option('--order <p,d,q>', `the SARIMA order (default: ${DEFAULT_ORDER})`)
    .option('--seasonal <P,D,Q,m>', `the seasonal order; 0,0,0,0 for none (default: ${DEFAULT_SEASONAL})`)
    .option('--steps <count>', 'how many intervals to forecast', '1')
    .option('--json', 'print {"forecast": [numbers]}')
    .action(runForecast);
  return addTraceOptions(command);
}

async function runForecast(path: string, options: ForecastOptions): Promise<void> {
  const steps = wholeNumber('--steps', options.steps);
  if (steps < 1 || steps > MAX_STEPS) {
    throw new EdgetideError('invalid', `--steps cannot be ${options.steps}.`, `Use a number from 1 to ${MAX_STEPS}.`);
  }
  const predictor = await choosePredictor(options);
  const { forecastAfter } = await import('../forecast/one-off.ts');
  const record = (await readTraceFor(path, options)).rows.map(({ demand }) => demand);
  const { values, note } = await forecastAfter(predictor, record, steps);

  if (note) console.error(`${predictor.label}: ${note}.`);
  const rounded = values.map((value) => Number(value.toFixed(4)));
  console.log(options.json ? JSON.stringify({ forecast: values }) : rounded.join('\n'));
}

async function choosePredictor(options: ForecastOptions): Promise<Predictor<unknown>> {
  switch (options.model?.toLowerCase()) {
    case 'ema': {
      warnOfUnused(options, ['order', 'seasonal']);
      return createEma(options.n === undefined ? DEFAULT_EMA_N : wholeNumber('--n', options.n));
    }
    case 'sarima': {
      warnOfUnused(options, ['n']);
      if (options.order !== undefined && options.seasonal === undefined) {
        console.error(`Using --seasonal ${DEFAULT_SEASONAL}; for no season, pass --seasonal 0,0,0,0.`);
      }
      const { createSarima, parseSarimaOrder } = await import('../forecast/sarima.ts');
      return createSarima(parseSarimaOrder(options.order ?? DEFAULT_ORDER, options.seasonal ?? DEFAULT_SEASONAL));
    }
    case 'auto':
      throw new EdgetideError('invalid', 'The model "auto" is not available in this version.', MODEL_REMEDY);
    case undefined:
      throw new EdgetideError('invalid', 'No model is named.', MODEL_REMEDY);
    default:
      throw new EdgetideError('invalid', `There is no model ${JSON.stringify(options.model)}.`, MODEL_REMEDY);
  }
}

function warnOfUnused(options: ForecastOptions, names: (keyof ForecastOptions)[]): void {
  for (const name of names) {
    if (options[name] !== undefined) console.error(`--${name} has no effect on --model ${options.model}.`);
  }
}

function wholeNumber(flag: string, text: string): number {
  if (/^\d+$/.test(text)) return Number(text);
  throw new EdgetideError('invalid', `${flag} cannot be ${JSON.stringify(text)}.`, 'Use a whole number, 1 or more.');
}
