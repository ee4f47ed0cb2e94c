import { readFileSync } from 'node:fs';
import { freemem, totalmem } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import type { HostSample } from '../../lib/model/host-controls.ts';

/** What the whole machine used since the last one. `instances` has those that were read on the way. */
export type MachineUse = Omit<HostSample, 'time'>;

/** Gives one every `everyMs`, or as often as it can, until it is stopped. */
export type WatchMachine = (everyMs: number, stop: AbortSignal) => AsyncIterable<MachineUse>;

/** The kernel's free memory here is MemAvailable, so the page cache counts as free. */
export function memoryInUse(): number {
  return totalmem() - freemem();
}

/** Of all processors together. `os.cpus()` leaves out soft interrupts, which is where network traffic is handled. */
function readTicks(): { busy: number; all: number } {
  const [line = ''] = readFileSync('/proc/stat', 'latin1').split('\n', 1);
  const [user = 0, nice = 0, system = 0, idle = 0, iowait = 0, irq = 0, softirq = 0, steal = 0] = line
    .split(/ +/)
    .slice(1)
    .map(Number);
  const busy = user + nice + system + irq + softirq;
  return { busy, all: busy + idle + iowait + steal };
}

export async function* watchOwnMachine(everyMs: number, stop: AbortSignal): AsyncGenerator<MachineUse> {
  const began = performance.now();
  for (let last = readTicks(); ; ) {
    // To the next beat that is at least half a pause away: a late one is skipped, never made up for.
    const wait = everyMs - ((performance.now() - began) % everyMs);
    await sleep(wait < everyMs / 2 ? wait + everyMs : wait, undefined, { signal: stop });
    const ticks = readTicks();
    if (ticks.all <= last.all) continue;
    const cpu = (ticks.busy - last.busy) / (ticks.all - last.all);
    last = ticks;
    yield { cpu, memory: memoryInUse(), instances: {} };
  }
}
