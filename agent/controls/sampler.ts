import {
  type HostSample,
  type HostSamples,
  SAMPLING_LEASE_MS,
  type SamplesRequest,
} from '../../lib/model/host-controls.ts';
import { type Cancel, SYSTEM_CLOCK, within } from '../../lib/support/clock.ts';
import { can, type MachineWatcher } from '../drivers/driver.ts';
import type { Stage } from '../lifecycle.ts';
import type { Supervisor } from '../supervisor.ts';

// Two minutes at the fastest pace, and a whole lease at that pace with 160 instances in every sample.
export const MOST_SAMPLES = 1200;
export const MOST_INSTANCE_READINGS = 50_000;
// Sweeps that take 10 ms are done every 300 ms, so that reading takes a thirtieth of one core.
const REST_PER_WORK = 30;
// Instances that take longer to read go into a later sample.
const SWEEP_WAIT_MS = 20;
const MOST_PACES = 4;
const RUNNING: readonly Stage[] = ['probing', 'ready', 'draining', 'pausing', 'warm', 'resuming'];

const readingsIn = ({ instances }: HostSample): number => Object.keys(instances).length;

/** The newest samples. */
export class SampleBuffer {
  readonly #samples: HostSample[] = [];
  #readings = 0;

  add(sample: HostSample): void {
    this.#samples.push(sample);
    this.#readings += readingsIn(sample);
    while (this.#samples.length > MOST_SAMPLES || this.#readings > MOST_INSTANCE_READINGS) {
      this.#readings -= readingsIn(this.#samples.shift() ?? sample);
    }
  }

  after(time: number = -Infinity): HostSample[] {
    return this.#samples.filter((sample) => sample.time > time);
  }
}

/** Reads all instances, as often as that stays cheap. */
export class InstanceSweep {
  readonly #supervisors: () => readonly Supervisor[];
  readonly #now: () => number;
  #last = new Map<string, { cpuSeconds: number; at: number }>();
  #fresh: HostSample['instances'] = {};
  #dueAt = 0;
  #lastTookMs = 0;

  constructor(supervisors: () => readonly Supervisor[], now = SYSTEM_CLOCK.monotonic) {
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
    // The readings are added at once, or a sample would hold only some of a service's instances, and too low a sum.
    Object.assign(this.#fresh, read);
    // One slow sweep says little: the first has to find the instances, and any may meet a stall.
    const tookMs = this.#now() - began;
    this.#dueAt = began + Math.min(tookMs, this.#lastTookMs) * REST_PER_WORK;
    this.#lastTookMs = tookMs;
  }

  /** Returns what has been read since the last call. */
  take(): HostSample['instances'] {
    const fresh = this.#fresh;
    this.#fresh = {};
    return fresh;
  }
}

type Run = { buffer: SampleBuffer; stop: AbortController; cancelExpiry?: Cancel; failure?: unknown };
type Sources = MachineWatcher & { supervisors(): readonly Supervisor[] };

/** Samples the host for as long as someone keeps asking. Without a lease it runs nothing and holds nothing. */
export class HostSampler {
  readonly #sources: Sources;
  /** One for each pace, or two callers would keep restarting each other's. The one last asked for comes last. */
  readonly #runs = new Map<number, Run>();

  constructor(sources: Sources) {
    this.#sources = sources;
  }

  renew({ everyMs, after }: SamplesRequest): HostSamples {
    const run = this.#runs.get(everyMs) ?? this.#begin(everyMs);
    this.#runs.delete(everyMs);
    this.#runs.set(everyMs, run);
    if (run.failure) {
      this.#end(everyMs);
      throw run.failure;
    }
    run.cancelExpiry?.();
    run.cancelExpiry = SYSTEM_CLOCK.after(SAMPLING_LEASE_MS, () => this.#end(everyMs));
    for (const pace of [...this.#runs.keys()].slice(0, -MOST_PACES)) this.#end(pace);
    return { now: Date.now(), samples: run.buffer.after(after) };
  }

  close(): void {
    for (const pace of this.#runs.keys()) this.#end(pace);
  }

  #begin(everyMs: number): Run {
    const run: Run = { buffer: new SampleBuffer(), stop: new AbortController() };
    this.#sample(everyMs, run.buffer, run.stop.signal).catch((failure: unknown) => Object.assign(run, { failure }));
    return run;
  }

  #end(everyMs: number): void {
    this.#runs.get(everyMs)?.cancelExpiry?.();
    this.#runs.get(everyMs)?.stop.abort();
    this.#runs.delete(everyMs);
  }

  async #sample(everyMs: number, buffer: SampleBuffer, stop: AbortSignal): Promise<void> {
    const sweep = new InstanceSweep(this.#sources.supervisors);
    void sweep.runIfDue(stop);
    for await (const { cpu, memory, instances } of this.#sources.watchMachine(everyMs, stop)) {
      await within(SWEEP_WAIT_MS, sweep.runIfDue(stop));
      if (stop.aborted) return;
      const share = Math.min(Math.max(Number(cpu.toFixed(4)), 0), 1);
      buffer.add({ time: Date.now(), cpu: share, memory, instances: { ...instances, ...sweep.take() } });
    }
  }
}
