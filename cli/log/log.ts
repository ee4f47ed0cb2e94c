import { format } from 'node:util';
import { pino } from 'pino';
import { onceATurn } from '../../lib/support/clock.ts';
import { printable } from '../support/output.ts';
import type { Entry, Log } from './entry.ts';
import { hideCredentials } from './hide-credentials.ts';
import type { LogFlags } from './options.ts';

interface Destination {
  isTTY?: boolean;
  write(line: string): unknown;
}

/** A write to a pipe blocks, so the lines of one turn of the event loop go together. */
function bufferedStderr(): Destination {
  let lines = '';
  const flush = (): void => {
    if (lines) process.stderr.write(lines);
    lines = '';
  };
  const flushSoon = onceATurn(flush);
  process.on('exit', flush);
  // A log on a full disk loses its lines, but must not end the process.
  process.stderr.on('error', () => undefined);
  return {
    isTTY: process.stderr.isTTY,
    write(line): void {
      lines += line;
      flushSoon();
    },
  };
}

/** Writes to standard error, which leaves standard output to what the command reports. */
export function openLog({ logLevel, logFormat }: LogFlags, destination: Destination = bufferedStderr()): Log {
  const isText = logFormat ? logFormat === 'text' : destination.isTTY === true;
  const logger = pino(
    {
      level: logLevel,
      // Whatever collects the lines knows the host and the process, and `host` here means one of the fleet's.
      base: null,
      timestamp: pino.stdTimeFunctions.isoTime,
      formatters: { level: (level) => ({ level }) },
    },
    { write: (line) => void destination.write(isText ? textOf(JSON.parse(line)) : line) },
  );
  return ({ level, ...fields }) => {
    if (!logger.isLevelEnabled(level)) return;
    const hide = (value: unknown): unknown => (typeof value === 'string' ? hideCredentials(value) : value);
    logger[level](Object.fromEntries(Object.entries(fields).map(([name, value]) => [name, hide(value)])));
  };
}

/** Further lines are indented, so that what an instance prints cannot pass for an entry. */
function textOf({ time, level, msg }: Entry): string {
  return `${time} ${level.padEnd(5)} ${printable(msg).trim().replaceAll('\n', '\n    ')}\n`;
}

/** Libraries, Node.js's warnings and the last word before a crash would otherwise put bare text among the JSON. */
export function captureConsole(log: Log): void {
  for (const level of ['warn', 'error'] as const) {
    console[level] = (...values: unknown[]): void => log({ level, event: 'console', msg: format(...values) });
  }
}
