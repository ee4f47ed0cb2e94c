import { inspect } from 'node:util';
import type { Fleet } from '../../fleet/index.ts';
import { fleetEntries } from '../log/entries.ts';
import type { Entry, Log } from '../log/log.ts';
import { LOG_LEVELS, type LogLevel } from '../log/options.ts';
import type { Settings } from './settings.ts';

export interface Logging {
  log: Log;
  level: LogLevel;
}

/** Logs the fleet's events, and returns the setting that sends Node-RED's lines the same way. */
export function logOrchestrator({ log, level }: Logging, fleet: Fleet, settings: Settings): { logging: object } {
  const entryOf = fleetEntries((name) => fleet.view.host(name));
  let lastFault: string | undefined;
  fleet.subscribe((event) => {
    if (event.type === 'load') return;
    if (event.type === 'fault') lastFault = event.message;
    // A large fleet has thousands of these in a round, so no entry is built unless it will be logged.
    const isRoutine = event.type === 'sample' || (event.type === 'decision' && event.before === event.after);
    if (isRoutine && LOG_LEVELS.indexOf(level) < LOG_LEVELS.indexOf('debug')) return;
    const entry = entryOf(event);
    if (entry) log(entry);
  });
  // The fleet node repeats each fault to show it in the editor, and the log needs it only once.
  const withoutEchoes: Log = (entry) => {
    if (!(entry.nodeType === 'edgetide-fleet' && lastFault && entry.msg.endsWith(lastFault))) log(entry);
  };
  return { logging: nodeRedLogging(withoutEchoes, level, settings.logging) };
}

/** What Node-RED hands to a log handler. `id`, `type` and `name` are a node's. */
interface NodeRedLine {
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
  // Node-RED's greeting has lines that are empty or only dashes.
  if (/^-*$/.test(text)) return undefined;
  const [node, nodeName] = [id, name || undefined];
  const lead = type ? `[${type}:${nodeName ?? id}] ` : '';
  return { level: LEVELS[level] ?? 'info', event: 'node-red', node, nodeType: type, nodeName, msg: lead + text };
}

/** Returns only the message of an error, since the rest can hold a whole request with its headers. */
function textOf(value: unknown): string {
  if (typeof value === 'string') return value;
  const message = (value as { message?: unknown } | null | undefined)?.message;
  return typeof message === 'string' ? message : inspect(value, { breakLength: Infinity });
}

/** Returns Node-RED's `logging` setting, with `log` in place of its console. The user's own handlers stay. */
function nodeRedLogging(log: Log, level: LogLevel, own: unknown): object {
  const handlers = Object.entries(own ?? {}).filter(([, logger]) => typeof logger?.handler === 'function');
  const write = (line: NodeRedLine): void => {
    const entry = nodeRedEntry(line);
    if (entry) log(entry);
  };
  return { ...Object.fromEntries(handlers), edgetide: { level, handler: () => write } };
}
