import { readdirSync, readFileSync } from 'node:fs';
import { codeOf } from '../../lib/model/errors.ts';

// The kernel reports CPU time in hundredths of a second on every architecture that Node.js runs on.
const TICKS_PER_SECOND = 100;

export interface ProcessStat {
  pid: number;
  zombie: boolean;
  group: number;
  /** Its own and that of the children it has waited for. */
  cpuSeconds: number;
  /** Ticks since boot; tells a process from a later one with the same ID. */
  startTime: string;
}

/** Parses /proc/PID/stat, whose second field is a name that may itself hold spaces and brackets. */
export function parseStat(text: string): ProcessStat | undefined {
  const fields = text.slice(text.lastIndexOf(')') + 2).split(' ');
  const startTime = fields[19];
  if (startTime === undefined) return undefined;
  const ticks = fields.slice(11, 15).reduce((sum, field) => sum + Number(field), 0);
  // The state is the first thread's alone. While any other is left, the process still holds its ports.
  const zombie = (fields[0] === 'Z' || fields[0] === 'X') && Number(fields[17]) <= 1;
  return { pid: parseInt(text, 10), zombie, group: Number(fields[2]), cpuSeconds: ticks / TICKS_PER_SECOND, startTime };
}

/** Empty if the file has gone, as those of a process may at any moment. */
export function readIfPresent(path: string): string {
  try {
    return readOrThrow(path);
  } catch {
    return '';
  }
}

/** The same, but it throws if the agent is short of files or memory, which must not read as a process that has ended. */
export function readOrThrow(path: string): string {
  try {
    return readFileSync(path, 'utf8');
  } catch (error) {
    if (['EMFILE', 'ENFILE', 'ENOMEM'].includes(codeOf(error) ?? '')) throw error;
    return '';
  }
}

export function statOf(pid: number): ProcessStat | undefined {
  return parseStat(readOrThrow(`/proc/${pid}/stat`));
}

export function processIds(): number[] {
  return readdirSync('/proc').map(Number).filter(Number.isInteger);
}

export function residentBytes(pid: number): number {
  return 1024 * Number(/^VmRSS:\s*(\d+)/m.exec(readIfPresent(`/proc/${pid}/status`))?.[1] ?? 0);
}
