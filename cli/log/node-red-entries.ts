import { inspect } from 'node:util';
import type { Entry, Log } from './entry.ts';
import type { LogLevel } from './options.ts';

/** What Node-RED hands to a log handler. `id`, `type` and `name` are a node's. */
export interface NodeRedLine {
  level: number;
  msg?: unknown;
  id?: string;
  type?: string;
  name?: string;
}

// Node-RED's levels, where 10 is fatal.
const LEVELS: Record<number, LogLevel> = { 10: 'error', 20: 'error', 30: 'warn', 40: 'info', 50: 'debug', 60: 'trace' };

export function nodeRedEntry({ level, msg, id, type, name }: NodeRedLine): Entry | undefined {
  const text = textOf(msg).trim();
  // Its greeting comes with rules and empty lines.
  if (/^-*$/.test(text)) return undefined;
  const [node, nodeName] = [id, name || undefined];
  const lead = type ? `[${type}:${nodeName ?? id}] ` : '';
  return { level: LEVELS[level] ?? 'info', event: 'node-red', node, nodeType: type, nodeName, msg: lead + text };
}

/** Of an error only the message, since the rest can hold a whole request with its headers. */
function textOf(value: unknown): string {
  if (typeof value === 'string') return value;
  const message = (value as { message?: unknown } | null | undefined)?.message;
  return typeof message === 'string' ? message : inspect(value, { breakLength: Infinity });
}

/** Node-RED's `logging` setting, with `log` in place of its console. Handlers that the owner has written stay. */
export function nodeRedLogging(log: Log, level: LogLevel, own: unknown): object {
  const handlers = Object.entries(own ?? {}).filter(([, logger]) => typeof logger?.handler === 'function');
  const write = (line: NodeRedLine): void => {
    const entry = nodeRedEntry(line);
    if (entry) log(entry);
  };
  return { ...Object.fromEntries(handlers), edgetide: { level, handler: () => write } };
}
