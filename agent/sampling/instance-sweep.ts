import type { HostSample } from '../../lib/model/host-controls.ts';
import { can } from '../drivers/driver.ts';
import type { Stage } from '../lifecycle.ts';
import type { Supervisor } from '../supervisor.ts';

// Sweeps that take 10 ms are done every 300 ms, so that reading takes a thirtieth of one core.
const REST_PER_WORK = 30;
const RUNNING: readonly Stage[] = ['probing', 'ready', 'draining', 'pausing', 'warm', 'resuming'];

/** Reads all instances, as often as that stays cheap. */
export class InstanceSweep {
  readonly #supervisors: () => readonly Supervisor[];
  readonly #now: () => number;
  #last = new Map<string, { cpuSeconds: number; at: number }>();
  #fresh: HostSample['instances'] = {};
  #dueAt = 0;
  #lastTookMs = 0;

  constructor(supervisors: () => readonly Supervisor[], now: () => number = (): number => performance.now()) {
    this.#supervisors = supervisors;
    this.#now = now;
  }

  async runIfDue(stop: AbortSignal): Promise<void> {
    const began = this.#now();
    if (began < this.#dueAt) return;
    this.#dueAt = Infinity;
    const earlier = this.#last;
    this.#last = new Map();
    const read: HostSample['instances'] = {};
    for (const { record, driver } of this.#supervisors()) {
      if (stop.aborted || can(driver, 'watchMachine') || !RUNNING.includes(record.stage)) continue;
      const { id } = record;
      // An instance may end at any moment; it then simply has no figures.
      const reading = can(driver, 'quickConsumption') ? driver.quickConsumption(id) : driver.consumption(id);
      const counters = await reading.catch(() => undefined);
      if (!counters) continue;
      const { cpuSeconds, memory } = counters;
      const at = this.#now();
      const before = earlier.get(id);
      this.#last.set(id, { cpuSeconds, at });
      if (!before) continue;
      const cores = ((cpuSeconds - before.cpuSeconds) * 1000) / (at - before.at);
      read[id] = { cpu: Math.max(Number(cores.toFixed(4)), 0), memory };
    }
    // All at once, or a sample would hold some of a service's instances, and their sum would be too low.
    Object.assign(this.#fresh, read);
    // One slow sweep says little: the first has to find the instances, and any may meet a stall.
    const tookMs = this.#now() - began;
    this.#dueAt = began + Math.min(tookMs, this.#lastTookMs) * REST_PER_WORK;
    this.#lastTookMs = tookMs;
  }

  /** What has been read since the last call. */
  take(): HostSample['instances'] {
    const fresh = this.#fresh;
    this.#fresh = {};
    return fresh;
  }
}
