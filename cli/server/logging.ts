import type { Fleet } from '../../fleet/index.ts';
import type { Log } from '../log/entry.ts';
import { fleetEntries } from '../log/fleet-entries.ts';
import { nodeRedLogging } from '../log/node-red-entries.ts';
import { LOG_LEVELS, type LogLevel } from '../log/options.ts';
import type { Settings } from './settings.ts';

export interface Logging {
  log: Log;
  level: LogLevel;
}

/** Logs the fleet's events, and returns the setting that sends Node-RED's lines the same way. */
export function logOrchestrator({ log, level }: Logging, fleet: Fleet, settings: Settings): { logging: object } {
  const entryOf = fleetEntries((name) => fleet.view.hosts().find((host) => host.name === name));
  let lastFault: string | undefined;
  fleet.subscribe((event) => {
    if (event.type === 'fault') lastFault = event.message;
    // A large fleet has thousands of these in a round, so their words are not even made.
    const isRoutine = event.type === 'sample' || (event.type === 'decision' && event.before === event.after);
    if (isRoutine && LOG_LEVELS.indexOf(level) < LOG_LEVELS.indexOf('debug')) return;
    const entry = entryOf(event);
    if (entry) log(entry);
  });
  // The fleet node repeats each fault, for the editor's sake.
  const withoutEchoes: Log = (entry) => {
    if (!(entry.nodeType === 'edgetide-fleet' && lastFault && entry.msg.endsWith(lastFault))) log(entry);
  };
  return { logging: nodeRedLogging(withoutEchoes, level, settings.logging) };
}
