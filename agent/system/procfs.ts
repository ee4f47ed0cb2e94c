import { readdirSync, readFileSync } from 'node:fs';
import { freemem, totalmem } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { codeOf } from '../../lib/model/errors.ts';
import type { HostSample } from '../../lib/model/host-controls.ts';

/** What the whole machine used since the last reading. `instances` has those that were measured along with it. */
export type MachineUse = Omit<HostSample, 'time'>;

/** The kernel's free memory here is MemAvailable, so the page cache counts as free. */
export function memoryInUse(): number {
  return totalmem() - freemem();
}

/** Sums all processors. `os.cpus()` would leave out soft interrupts, which is where network traffic is handled. */
function readTicks(): { busy: number; all: number } {
  const [, ...ticks] = readFileSync('/proc/stat', 'latin1').split(/\s+/, 9).map(Number);
  const [user = 0, nice = 0, system = 0, idle = 0, iowait = 0, irq = 0, softirq = 0, steal = 0] = ticks;
  const busy = user + nice + system + irq + softirq;
  return { busy, all: busy + idle + iowait + steal };
}

export async function* watchOwnMachine(everyMs: number, stop: AbortSignal): AsyncGenerator<MachineUse> {
  const began = performance.now();
  for (let last = readTicks(); ; ) {
    // Waits for the next tick that is at least half a period away, so a late tick is skipped and never made up for.
    const wait = everyMs - ((performance.now() - began) % everyMs);
    await sleep(wait < everyMs / 2 ? wait + everyMs : wait, undefined, { signal: stop });
    const ticks = readTicks();
    if (ticks.all <= last.all) continue;
    const cpu = (ticks.busy - last.busy) / (ticks.all - last.all);
    last = ticks;
    yield { cpu, memory: memoryInUse(), instances: {} };
  }
}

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

/** Returns '' if the file cannot be read, as when its process has ended. */
export function readIfPresent(path: string): string {
  try {
    return readOrThrow(path);
  } catch {
    return '';
  }
}

/** Like `readIfPresent`, but throws if the agent is short of files or memory, which must not look like an exit. */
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

export function bootId(): string {
  return readOrThrow('/proc/sys/kernel/random/boot_id').trim();
}
