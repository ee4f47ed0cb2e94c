import type { Command } from 'commander';
import { DEFAULT_LOG_LINES, parseLogLines } from '../lib/model/instance.ts';
import { type ClientOptions, clientCommand, clientOf } from './support/options.ts';
import { report } from './support/output.ts';

export function logsCommand(): Command {
  return clientCommand('logs', 'show the last lines that an instance printed')
    .argument('<instance>', 'its ID, from `edgetide status`')
    .option('--lines <count>', 'how many', String(DEFAULT_LOG_LINES))
    .action(async (id: string, options: ClientOptions & { lines: string }) => {
      const logs = await clientOf(options).logs(id, parseLogLines(options.lines));
      report(options, logs, logs.log.trimEnd());
    });
}
