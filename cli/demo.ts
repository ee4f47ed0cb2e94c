import { Command } from 'commander';
import { DNS_DEFAULTS } from '../dns-lb/settings.ts';
import { SAMPLE_PORT } from '../evaluation/experiment/samples/builds.ts';
import { DEFAULT_PORT } from '../lib/model/api-wire.ts';
import { numberBetween, wholeNumber } from '../lib/model/fields.ts';
import type { DemoFlags } from './server/run-demo.ts';
import { numberOption, portOption } from './support/options.ts';
import { stopRequested } from './support/stop-signal.ts';
import { addTraceOptions } from './support/trace-options.ts';

export function demoCommand(): Command {
  const count = numberOption(wholeNumber(1, 1e9));
  const command = new Command('demo')
    .description('run the whole system on loopback, with sample load; needs neither root nor Docker')
    .option('--data-dir <dir>', 'keep the flow and history here (default: a folder that is removed on exit)')
    .option('--port <port>', 'of the editor, dashboard and API', portOption, DEFAULT_PORT)
    .option('--dns-port <port>', 'of the name server', portOption, DNS_DEFAULTS.port)
    .option('--web-port <port>', 'of the sample service', numberOption(wholeNumber(1, 65_535)), SAMPLE_PORT)
    .option('--interval <seconds>', 'how often demand is counted', '3')
    .option('--predictor <name>', 'auto, ema or sarima', 'sarima')
    .option('--load <load>', 'cycle, none, or a trace file to play one row per interval', 'cycle')
    .option('--from-row <row>', 'the first row of the trace to play, from 1', count)
    .option('--scale <factor>', 'multiply the trace’s rows by this', numberOption(numberBetween(1e-9, 1e4)))
    .option('--batches <count>', 'end the load after this many intervals', count)
    .option('--json', 'print JSON lines')
    .action(async (flags: DemoFlags) => {
      const stop = stopRequested();
      await (await import('./server/run-demo.ts')).runDemo(flags, stop);
    });
  return addTraceOptions(command, '--trace-interval');
}
