import { type Command, Option } from 'commander';
import type { ReadOptions, Trace } from '../../evaluation/backtest/trace.ts';
import { parseInterval } from '../../lib/model/interval.ts';
import { parseTimeZone } from '../../lib/model/time-zone.ts';
import { DATE_ORDERS, DECIMAL_MARKS, type TraceOptions, VALUE_KINDS } from '../../lib/model/trace-options.ts';
import { rangeOption } from './options.ts';
import { printable } from './output.ts';

export interface TraceFlags extends Omit<TraceOptions, 'interval'> {
  interval?: string | number;
}

export const TRACE_ARGUMENT = 'a CSV file, a Grafana export, a Prometheus range-query reply or an access log';

/** `intervalFlag` is for a command whose own --interval means something else. */
export function addTraceOptions(command: Command, intervalFlag = '--interval'): Command {
  const choice = (flags: string, meaning: string, choices: readonly string[]): Option =>
    new Option(flags, meaning).choices(choices);
  return command
    .optionsGroup('Reading the trace:')
    .option(`${intervalFlag} <seconds>`, 'the step of a log or a single column, or the one to sum rows into')
    .option('--time-zone <name>', 'the zone of times without a zone, such as Europe/Athens (default: UTC)')
    .option('--series <name>', 'the column or series to read, or "sum" for all of them')
    .addOption(
      choice(
        '--values <kind>',
        'requests per row, per second, or as a running total; with rows, each row is one request',
        VALUE_KINDS,
      ),
    )
    .addOption(choice('--date-order <order>', 'the order of day, month and year in 01/02/03', DATE_ORDERS))
    .addOption(choice('--decimal <mark>', 'the decimal mark, where 1,234 could be read both ways', DECIMAL_MARKS))
    .option('--max-silence <seconds>', 'a longer silence in a log is a gap, not zero demand', rangeOption(1, 1e9))
    .optionsGroup('Options:');
}

/** Reads a trace as the flags say, and prints the reader's notes on standard error. */
export async function readTraceFor(path: string, flags: TraceFlags, keep?: ReadOptions['keep']): Promise<Trace> {
  const { series, values, dateOrder, decimal, maxSilence, logInterval, isCpu } = flags;
  const interval = flags.interval === undefined ? undefined : parseInterval(flags.interval);
  const timeZone = flags.timeZone === undefined ? undefined : parseTimeZone(flags.timeZone);
  const options = { interval, timeZone, series, values, dateOrder, decimal, maxSilence, logInterval, isCpu };
  const { readTrace } = await import('../../evaluation/backtest/trace.ts');
  const trace = await readTrace(path, { ...options, keep });
  for (const note of trace.notes) console.error(printable(note));
  return trace;
}
