import { setTimeout as sleep } from 'node:timers/promises';
import { type HostSamples, SAMPLING_LEASE_MS, type SamplesRequest } from '../../lib/model/host-controls.ts';
import type { Supervisor } from '../supervisor.ts';
import { InstanceSweep } from './instance-sweep.ts';
import type { WatchMachine } from './machine.ts';
import { SampleBuffer } from './sample-buffer.ts';

// Instances that take longer to read go into a later sample.
const SWEEP_WAIT_MS = 20;
const MOST_PACES = 4;

interface Run {
  buffer: SampleBuffer;
  stop: AbortController;
  lease: NodeJS.Timeout;
  failure?: unknown;
}

/** Samples the host for as long as someone keeps asking. Without a lease it runs nothing and holds nothing. */
export class HostSampler {
  readonly #watch: WatchMachine;
  readonly #supervisors: () => readonly Supervisor[];
  readonly #leaseMs: number;
  /** One for each pace, or two callers would keep restarting each other's. The one last asked for comes last. */
  readonly #runs = new Map<number, Run>();

  constructor(watch: WatchMachine, supervisors: () => readonly Supervisor[], leaseMs: number = SAMPLING_LEASE_MS) {
    this.#watch = watch;
    this.#supervisors = supervisors;
    this.#leaseMs = leaseMs;
  }

  renew({ everyMs, after }: SamplesRequest): HostSamples {
    const run = this.#runs.get(everyMs) ?? this.#begin(everyMs);
    if (run.failure) {
      this.#end(everyMs);
      throw run.failure;
    }
    run.lease.refresh();
    this.#runs.delete(everyMs);
    this.#runs.set(everyMs, run);
    for (const pace of [...this.#runs.keys()].slice(0, -MOST_PACES)) this.#end(pace);
    return { now: Date.now(), samples: run.buffer.after(after) };
  }

  close(): void {
    for (const pace of this.#runs.keys()) this.#end(pace);
  }

  #begin(everyMs: number): Run {
    const lease = setTimeout(() => this.#end(everyMs), this.#leaseMs);
    const run: Run = { buffer: new SampleBuffer(), stop: new AbortController(), lease };
    this.#sample(everyMs, run.buffer, run.stop.signal).catch((failure: unknown) => Object.assign(run, { failure }));
    return run;
  }

  #end(everyMs: number): void {
    const run = this.#runs.get(everyMs);
    clearTimeout(run?.lease);
    run?.stop.abort();
    this.#runs.delete(everyMs);
  }

  async #sample(everyMs: number, buffer: SampleBuffer, stop: AbortSignal): Promise<void> {
    const sweep = new InstanceSweep(this.#supervisors);
    void sweep.runIfDue(stop);
    for await (const { cpu, memory, instances } of this.#watch(everyMs, stop)) {
      await Promise.race([sweep.runIfDue(stop), sleep(SWEEP_WAIT_MS)]);
      if (stop.aborted) return;
      const share = Math.min(Math.max(Number(cpu.toFixed(4)), 0), 1);
      buffer.add({ time: Date.now(), cpu: share, memory, instances: { ...instances, ...sweep.take() } });
    }
  }
}
