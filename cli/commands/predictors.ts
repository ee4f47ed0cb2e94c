import { Command, Option } from 'commander';
import { DEFAULT_TARGET } from '../../evaluation/backtest/hpa.ts';
import { KNATIVE_TARGET } from '../../evaluation/backtest/knative.ts';
import { POLICY_NAMES } from '../../evaluation/backtest/result.ts';
import { DEFAULT_SEASONAL } from '../../lib/forecast/sarima-order.ts';
import { EdgetideError } from '../../lib/model/errors.ts';
import { MOST_REPLICAS } from '../../lib/model/service.ts';
import { DEFAULT_GOAL } from '../../lib/optimizer/goal.ts';
import { type NumberParser, rangeOption, wholeOption } from '../support/options.ts';
import { type JsonFlag, report } from '../support/output.ts';
import {
  addPredictorOptions,
  MODELS,
  type ModelName,
  type PredictorFlags,
  predictorOf,
  wholeFlag,
} from '../support/predictor-options.ts';
import type { BacktestFlags } from '../support/run-backtest.ts';
import { addTraceOptions, readTraceFor, TRACE_ARGUMENT, type TraceFlags } from '../support/trace-options.ts';

interface ForecastOptions extends TraceFlags, PredictorFlags, JsonFlag {
  model?: string;
  steps: string;
}

const MAX_STEPS = 100_000;
const FLAGS_OF_MODEL = { ema: ['n'], sarima: ['order', 'seasonal'], command: ['command', 'timeLimit', 'history'] };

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
  const otherModelsFlags = Object.entries(FLAGS_OF_MODEL).flatMap(([owner, flags]) => (owner === model ? [] : flags));
  for (const flag of otherModelsFlags) {
    const spelled = flag.replace(/[A-Z]/g, (capital) => `-${capital.toLowerCase()}`);
    if (flag in options) console.error(`--${spelled} has no effect on --model ${named}.`);
  }
  return model;
}

/** A percentage, with or without its sign. */
function percent(least: number, most: number): NumberParser {
  return (text) => rangeOption(least, most)(text.replace(/ ?%$/, ''));
}

export function backtestCommand(): Command {
  const instances = (least: number): NumberParser => wholeOption(least, MOST_REPLICAS);
  const single = (flags: string, meaning: string, ...rivals: string[]): Option =>
    new Option(flags, meaning).conflicts(['capacity', ...rivals]);
  const targets = `${DEFAULT_TARGET * 100} and ${KNATIVE_TARGET * 100}`;
  const command = new Command('backtest')
    .description('replay a demand trace, and see what each policy would have cost and left unserved')
    .showHelpAfterError('Usage: edgetide backtest TRACE [--capacity N] [--policy NAME...], with the trace first.')
    .argument('<trace>', TRACE_ARGUMENT)
    .option(
      '--capacity <demand>',
      'replay counts, of which one instance serves this: a count per row, or a rate such as 200/s',
    )
    .option('--policy <names...>', `any of ${POLICY_NAMES.join(', ')}, knative; put it after the trace`)
    .option('--sweep', 'run each policy over the whole range of its main setting')
    .option('--plan <file>', 'write each row’s instance counts, as CSV')
    .option('--report <file>', 'write an HTML report')
    .option('--json', 'print JSON')
    .optionsGroup('Single requests, without --capacity:')
    .addOption(
      single('--work <seconds>', 'what a request takes, on average', 'busy').argParser(rangeOption(1e-6, 3600)),
    )
    .addOption(single('--work-column <name>', 'the column that says how long each request takes', 'poisson'))
    .addOption(
      single('--busy <count>', 'scale the work so that the 99th percentile of load fills so many instances').argParser(
        rangeOption(0.01, 500),
      ),
    )
    .addOption(
      single('--concurrency <count>', 'the requests that an instance works on at once (default: 1)').argParser(
        wholeOption(1, 1000),
      ),
    )
    .addOption(single('--poisson', 'play a trace of counts as random arrivals'))
    .addOption(
      single('--seed <number>', 'the seed of those arrivals (default: 1)')
        .argParser(wholeOption(0, 2 ** 31 - 1))
        .implies({ poisson: true }),
    )
    .optionsGroup('The fleet:')
    .option('--startup <seconds>', 'from ordering an instance until it serves', rangeOption(0, 86_400), 0)
    .option('--warm <count>', 'paused instances, which serve at once', instances(0), 0)
    .option('--max <count>', 'the most instances (default: no limit, or 1000 for single requests)', instances(1))
    .option('--train <percent>', 'the first part of the trace, which is not scored', percent(0, 99), 25)
    .optionsGroup('The policies:')
    .option('--goal <percent>', 'auto: the demand that may go unserved', percent(0.001, 50), DEFAULT_GOAL * 100)
    .option('--factor <times>', 'ema, sarima and --command: multiply their forecasts', rangeOption(0.01, 1000), 1)
    .option(
      '--target <percent>',
      `hpa and knative: the utilisation that they aim at (default: ${targets})`,
      percent(0.1, 1000),
    )
    .option('--min <count>', 'hpa: the fewest instances (default: 1)', instances(1))
    .option('--count <count>', 'fixed: how many (default: enough for the highest demand)', instances(1))
    .action(async (path: string, flags: BacktestFlags) =>
      (await import('../support/run-backtest.ts')).backtest(path, flags),
    );
  return addTraceOptions(addPredictorOptions(command, 'one day'));
}
