import { setTimeout as sleep } from 'node:timers/promises';
import { type HostSamples, SAMPLING_LEASE_MS, type SamplesRequest } from '../../model/host-controls.ts';
import type { Supervisor } from '../supervisor.ts';
import { InstanceSweep } from './instance-sweep.ts';
import type { WatchMachine } from './machine.ts';
import { SampleBuffer } from './sample-buffer.ts';

// Instances that take longer to read go into a later sample.
const SWEEP_WAIT_MS = 20;

/** Samples the host for as long as someone keeps asking. Without a lease it runs nothing and holds nothing. */
export class HostSampler {
  readonly #watch: WatchMachine;
  readonly #supervisors: () => readonly Supervisor[];
  readonly #leaseMs: number;
  #buffer = new SampleBuffer();
  #run: { everyMs: number; stop: AbortController; failure?: unknown } | undefined;
  #lease: NodeJS.Timeout | undefined;

  constructor(watch: WatchMachine, supervisors: () => readonly Supervisor[], leaseMs: number = SAMPLING_LEASE_MS) {
    this.#watch = watch;
    this.#supervisors = supervisors;
    this.#leaseMs = leaseMs;
  }

  /** The latest request sets the pace. */
  renew({ everyMs, after }: SamplesRequest): HostSamples {
    const failure = this.#run?.failure;
    if (failure) {
      this.close();
      throw failure;
    }
    if (this.#run?.everyMs !== everyMs) {
      this.#run?.stop.abort();
      const run = { everyMs, stop: new AbortController() };
      this.#run = run;
      this.#sample(everyMs, run.stop.signal).catch((error: unknown) => Object.assign(run, { failure: error }));
    }
    clearTimeout(this.#lease);
    this.#lease = setTimeout(() => this.close(), this.#leaseMs);
    return { now: Date.now(), samples: this.#buffer.after(after) };
  }

  close(): void {
    clearTimeout(this.#lease);
    this.#run?.stop.abort();
    this.#run = undefined;
    this.#buffer = new SampleBuffer();
  }

  async #sample(everyMs: number, stop: AbortSignal): Promise<void> {
    const sweep = new InstanceSweep(this.#supervisors);
    void sweep.runIfDue(stop);
    for await (const { cpu, memory, instances } of this.#watch(everyMs, stop)) {
      await Promise.race([sweep.runIfDue(stop), sleep(SWEEP_WAIT_MS)]);
      if (stop.aborted) return;
      const share = Math.min(Math.max(Number(cpu.toFixed(4)), 0), 1);
      this.#buffer.add({ time: Date.now(), cpu: share, memory, instances: { ...instances, ...sweep.take() } });
    }
  }
}
