import { Command } from 'commander';
import { DEFAULT_TARGET } from '../../evaluation/backtest/hpa.ts';
import { POLICY_NAMES } from '../../evaluation/backtest/result.ts';
import { MOST_REPLICAS } from '../../lib/model/service.ts';
import { DEFAULT_GOAL } from '../../lib/optimizer/goal.ts';
import type { BacktestFlags } from '../backtest/request.ts';
import type { NumberParser } from '../support/options.ts';
import { rangeOption, wholeOption } from '../support/options.ts';
import { addPredictorOptions } from '../support/predictor-options.ts';
import { addTraceOptions, TRACE_ARGUMENT } from '../support/trace-options.ts';

/** A percentage, with or without its sign. */
function percent(least: number, most: number): NumberParser {
  return (text) => rangeOption(least, most)(text.replace(/ ?%$/, ''));
}

export function backtestCommand(): Command {
  const instances = (least: number): NumberParser => wholeOption(least, MOST_REPLICAS);
  const command = new Command('backtest')
    .description('replay a demand trace, and see what each policy would have cost and left unserved')
    .showHelpAfterError('Usage: edgetide backtest TRACE --capacity N [--policy NAME...], with the trace first.')
    .argument('<trace>', TRACE_ARGUMENT)
    .requiredOption('--capacity <demand>', 'what one instance serves: a count per row, or a rate such as 200/s')
    .option('--policy <names...>', `any of ${POLICY_NAMES.join(', ')} (default: all); put it after the trace`)
    .option('--sweep', 'run each policy over the whole range of its main setting')
    .option('--plan <file>', 'write each row’s instance counts, as CSV')
    .option('--report <file>', 'write an HTML report')
    .option('--json', 'print JSON')
    .optionsGroup('The fleet:')
    .option('--startup <seconds>', 'from ordering an instance until it serves', rangeOption(0, 86_400), 0)
    .option('--warm <count>', 'paused instances, which serve at once', instances(0), 0)
    .option('--max <count>', 'the most instances (default: no limit)', instances(1))
    .option('--train <percent>', 'the first part of the trace, which is not scored', percent(0, 99), 25)
    .optionsGroup('The policies:')
    .option('--goal <percent>', 'auto: the demand that may go unserved', percent(0.001, 50), DEFAULT_GOAL * 100)
    .option('--factor <times>', 'ema, sarima and --command: multiply their forecasts', rangeOption(0.01, 1000), 1)
    .option('--target <percent>', 'hpa: the utilisation that it aims at', percent(0.1, 1000), DEFAULT_TARGET * 100)
    .option('--count <count>', 'fixed: how many (default: enough for the highest demand)', instances(1))
    .action(async (path: string, flags: BacktestFlags) => (await import('../backtest/run.ts')).backtest(path, flags));
  return addTraceOptions(addPredictorOptions(command, 'one day'));
}
