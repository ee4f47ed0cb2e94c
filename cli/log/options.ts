import { type Command, Option } from 'commander';

export const LOG_LEVELS = ['error', 'warn', 'info', 'debug', 'trace'] as const;
export type LogLevel = (typeof LOG_LEVELS)[number];

export interface LogFlags {
  logLevel: LogLevel;
  logFormat?: 'json' | 'text';
}

export function withLogOptions(command: Command): Command {
  const level = new Option('--log-level <level>', 'the least that is logged, on standard error');
  const format = new Option('--log-format <format>', 'of the log; text on a terminal, otherwise JSON lines');
  return command
    .addOption(level.choices(LOG_LEVELS).default('info').env('EDGETIDE_LOG_LEVEL'))
    .addOption(format.choices(['json', 'text']).env('EDGETIDE_LOG_FORMAT'));
}
