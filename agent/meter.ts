import { cpus, freemem, totalmem } from 'node:os';
import type { Figures, Usage } from '../model/host.ts';
import type { Consumption } from './drivers/driver.ts';
import type { Supervisor } from './supervisor.ts';

interface Reading extends Consumption {
  /** Monotonic milliseconds. */
  at: number;
}

export function usageBetween(earlier: Reading, later: Reading): Usage {
  const cores = ((later.cpuSeconds - earlier.cpuSeconds) * 1000) / (later.at - earlier.at);
  // The counter falls when a member of a process group ends.
  return { cpu: cores > 0 ? Number(cores.toFixed(3)) : 0, memory: later.memory };
}

function readHost(): Reading {
  const busyMs = cpus().reduce((sum, { times }) => sum + times.user + times.nice + times.sys + times.irq, 0);
  return { cpuSeconds: busyMs / 1000, memory: totalmem() - freemem(), at: performance.now() };
}

/** Turns the counters of the host and its instances into use since the last reading. */
export class Meter {
  #host: Reading = readHost();
  #instances = new Map<string, Reading>();

  async read(supervisors: readonly Supervisor[]): Promise<Figures> {
    const readings = new Map<string, Reading>();
    const instances: Figures['instances'] = {};
    for (const { record, driver } of supervisors) {
      if (record.stage !== 'ready' && record.stage !== 'draining') continue;
      // An instance may end at any moment; it then simply has no figures.
      const consumption = await driver.consumption(record.id).catch(() => undefined);
      if (!consumption) continue;
      const reading = { ...consumption, at: performance.now() };
      readings.set(record.id, reading);
      const earlier = this.#instances.get(record.id);
      if (earlier) instances[record.id] = usageBetween(earlier, reading);
    }
    const hostReading = readHost();
    const host = usageBetween(this.#host, hostReading);
    this.#host = hostReading;
    this.#instances = readings;
    return { host, instances };
  }
}
