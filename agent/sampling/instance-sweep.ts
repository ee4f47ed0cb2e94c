import type { HostSample } from '../../model/host-controls.ts';
import type { Stage } from '../lifecycle.ts';
import type { Supervisor } from '../supervisor.ts';

// A sweep that took 10 ms is next done after 300 ms, so that reading takes a thirtieth of one core at most.
const REST_PER_WORK = 30;
const RUNNING: readonly Stage[] = ['probing', 'ready', 'draining', 'pausing', 'warm', 'resuming'];

/** Reads all instances, as often as that stays cheap. */
export class InstanceSweep {
  readonly #supervisors: () => readonly Supervisor[];
  #last = new Map<string, { cpuSeconds: number; at: number }>();
  #fresh: HostSample['instances'] = {};
  #dueAt = 0;

  constructor(supervisors: () => readonly Supervisor[]) {
    this.#supervisors = supervisors;
  }

  async runIfDue(stop: AbortSignal): Promise<void> {
    const began = performance.now();
    if (began < this.#dueAt) return;
    this.#dueAt = Infinity;
    const earlier = this.#last;
    this.#last = new Map();
    const read: HostSample['instances'] = {};
    for (const { record, driver } of this.#supervisors()) {
      if (stop.aborted || driver.watchMachine || !RUNNING.includes(record.stage)) continue;
      const { id } = record;
      // An instance may end at any moment; it then simply has no figures.
      const counters = await (driver.quickConsumption?.(id) ?? driver.consumption(id)).catch(() => undefined);
      if (!counters) continue;
      const { cpuSeconds, memory } = counters;
      const at = performance.now();
      const before = earlier.get(id);
      this.#last.set(id, { cpuSeconds, at });
      if (!before) continue;
      const cores = ((cpuSeconds - before.cpuSeconds) * 1000) / (at - before.at);
      read[id] = { cpu: Math.max(Number(cores.toFixed(4)), 0), memory };
    }
    // All at once, or a sample would hold some of a service's instances, and their sum would be too low.
    Object.assign(this.#fresh, read);
    this.#dueAt = began + (performance.now() - began) * REST_PER_WORK;
  }

  /** What has been read since the last call. */
  take(): HostSample['instances'] {
    const fresh = this.#fresh;
    this.#fresh = {};
    return fresh;
  }
}
