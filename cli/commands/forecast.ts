import { Command } from 'commander';
import { DEFAULT_SEASONAL } from '../../lib/forecast/sarima-order.ts';
import { EdgetideError } from '../../lib/model/errors.ts';
import type { JsonFlag } from '../support/output.ts';
import { report } from '../support/output.ts';
import {
  addPredictorOptions,
  MODELS,
  type ModelName,
  type PredictorFlags,
  predictorOf,
  wholeFlag,
} from '../support/predictor-options.ts';
import { addTraceOptions, readTraceFor, TRACE_ARGUMENT, type TraceFlags } from '../support/trace-options.ts';

interface ForecastOptions extends TraceFlags, PredictorFlags, JsonFlag {
  model?: string;
  steps: string;
}

const MAX_STEPS = 100_000;
const MODEL_OF_FLAG = {
  n: 'ema',
  order: 'sarima',
  seasonal: 'sarima',
  command: 'command',
  timeLimit: 'command',
  history: 'command',
} as const;

export function forecastCommand(): Command {
  const command = new Command('forecast')
    .description('forecast the intervals that follow a demand trace')
    .argument('<trace>', TRACE_ARGUMENT)
    .option('--model <name>', 'auto, ema or sarima (required, unless there is a --command)')
    .option('--steps <count>', 'how many intervals to forecast', '1')
    .option('--json', 'print {"forecast": [numbers]}')
    .action(runForecast);
  return addTraceOptions(addPredictorOptions(command, DEFAULT_SEASONAL));
}

async function runForecast(path: string, options: ForecastOptions): Promise<void> {
  const steps = wholeFlag('--steps', options.steps);
  if (steps < 1 || steps > MAX_STEPS) {
    throw new EdgetideError('invalid', `--steps cannot be ${options.steps}.`, `Use a number from 1 to ${MAX_STEPS}.`);
  }
  const predictor = await predictorOf(modelOf(options), options, DEFAULT_SEASONAL);
  const { forecastAfter } = await import('../../lib/forecast/series.ts');
  const { rows, interval } = await readTraceFor(path, options);
  const first = interval === undefined ? undefined : { time: rows[0]?.time ?? 0, interval };
  const record = rows.map(({ demand }) => demand);
  const forecast = await forecastAfter(predictor, record, steps, first).finally(() => predictor.close?.());
  const { values, note, seasons = [] } = forecast;

  if (note) console.error(`${predictor.label}: ${note}.`);
  if (seasons.length > 0) console.error(`Seasons found: ${seasons.join(', ')}.`);
  const rounded = values.map((value) => Number(value.toFixed(4)));
  report(options, { forecast: values }, rounded.join('\n'));
}

function modelOf(options: ForecastOptions): ModelName {
  const named = options.model ?? (options.command === undefined ? undefined : 'command');
  const model = MODELS.find((name) => name === named?.toLowerCase());
  if (!model) {
    const problem =
      options.model === undefined ? 'No model is named.' : `There is no model ${JSON.stringify(options.model)}.`;
    const remedy = 'Use --model auto, --model ema or --model sarima, or give a --command.';
    throw new EdgetideError('invalid', problem, remedy);
  }
  for (const [flag, owner] of Object.entries(MODEL_OF_FLAG)) {
    const spelled = flag.replace(/[A-Z]/g, (capital) => `-${capital.toLowerCase()}`);
    if (flag in options && owner !== model) console.error(`--${spelled} has no effect on --model ${named}.`);
  }
  return model;
}
