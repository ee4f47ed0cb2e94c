import { availableParallelism, cpus, freemem, machine, totalmem } from 'node:os';
import type { HostInfo } from '../lib/model/host.ts';
import { ociArchitecture } from '../lib/model/image.ts';
import { type Clock, type Ids, RANDOM_IDS, SYSTEM_CLOCK } from '../lib/support/clock.ts';
import type { Consumption } from './drivers/driver.ts';
import { Refusals } from './network/refusals.ts';
import { type Probe, probeOverNetwork } from './probes.ts';

/** What an agent needs of its machine, besides its drivers and its data directory. The simulation brings its own. */
export interface Platform {
  clock: Clock;
  ids: Ids;
  probe: Probe;
  hardware(): Pick<HostInfo, 'architecture' | 'cpus' | 'memory'>;
  /** Of the whole machine. */
  consumption(): Consumption;
  refusals(...parts: ConstructorParameters<typeof Refusals>): Pick<Refusals, 'bringInStep' | 'close'>;
}

export const THIS_MACHINE: Platform = {
  clock: SYSTEM_CLOCK,
  ids: RANDOM_IDS,
  probe: probeOverNetwork,
  hardware: () => ({ architecture: ociArchitecture(machine()), cpus: availableParallelism(), memory: totalmem() }),
  consumption() {
    const busyMs = cpus().reduce((sum, { times }) => sum + times.user + times.nice + times.sys + times.irq, 0);
    return { cpuSeconds: busyMs / 1000, memory: totalmem() - freemem() };
  },
  refusals: (...parts) => new Refusals(...parts),
};
