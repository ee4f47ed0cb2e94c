import { format } from 'node:util';
import { pino } from 'pino';
import { onceATurn } from '../../lib/support/clock.ts';
import type { Output } from '../support/output.ts';
import { printable } from '../support/output.ts';
import type { LogEvents } from './events.ts';
import type { LogFlags, LogLevel } from './options.ts';

type Value = string | number | boolean | null | undefined;

export type EntryOf<Event extends keyof LogEvents> = {
  level: LogLevel;
  /** What kind of thing happened, for a program to select on. */
  event: Event;
  /** A whole sentence, since the text format shows no other field. */
  msg: string;
} & { [Field in LogEvents[keyof LogEvents]]?: Field extends LogEvents[Event] ? Value : never };

/** One line of the log. Its fields are always picked by name, so that no secret comes along inside an object. */
export type Entry = { [Event in keyof LogEvents]: EntryOf<Event> }[keyof LogEvents];

export type Log = (entry: Entry) => void;

const HIDDEN = '$1[secret]';
const SHAPES = [
  /(:\/\/[^\s/:@]*:)[^\s/]+(?=@)/g,
  // A plain word, as in "Basic authentication", is not taken for a credential.
  /(\b(?:Bearer|Basic) )(?![A-Z]?[a-z]+(?![\w~+/=-]))[\w.~+/=-]{8,}/g,
  /([?&](?:access_token|api_key|token|password)=)[^\s&"']+/gi,
];

/** Hides credentials in text that others wrote: a node's error may quote a failed request's URL or header. */
export function hideCredentials(text: string): string {
  return SHAPES.reduce((hidden, shape) => hidden.replace(shape, HIDDEN), text);
}

/** A write to a pipe blocks, so the lines of one turn of the event loop go together. */
function bufferedStderr(): Output {
  let lines = '';
  const flush = (): void => {
    if (lines) process.stderr.write(lines);
    lines = '';
  };
  const flushSoon = onceATurn(flush);
  process.on('exit', flush);

  return {
    isTTY: process.stderr.isTTY,
    write(line): void {
      lines += line;
      flushSoon();
    },
  };
}

/** Writes to standard error, which leaves standard output to what the command reports. */
export function openLog({ logLevel, logFormat }: LogFlags, output: Output = bufferedStderr()): Log {
  const isText = logFormat ? logFormat === 'text' : output.isTTY === true;
  const logger = pino(
    {
      level: logLevel,
      // The log's collector knows the machine and the process, and `host` here means one of the fleet's hosts.
      base: null,
      timestamp: pino.stdTimeFunctions.isoTime,
      formatters: { level: (level) => ({ level }) },
    },
    { write: (line) => void output.write(isText ? textOf(JSON.parse(line)) : line) },
  );
  return ({ level, ...rest }) => {
    if (!logger.isLevelEnabled(level)) return;
    const fields: Record<string, Value> = rest;
    for (const name in fields) if (typeof fields[name] === 'string') fields[name] = hideCredentials(fields[name]);
    logger[level](fields);
  };
}

/** Further lines are indented, so that what an instance prints cannot pass for an entry. */
function textOf({ time, level, msg }: Entry & { time: string }): string {
  return `${time} ${level.padEnd(5)} ${printable(msg).trim().replaceAll('\n', '\n    ')}\n`;
}

/** Sends console warnings and errors to the log, so that libraries and crashes put no bare text among the JSON. */
export function captureConsole(log: Log): void {
  for (const level of ['warn', 'error'] as const) {
    console[level] = (...values: unknown[]): void => log({ level, event: 'console', msg: format(...values) });
  }
}
