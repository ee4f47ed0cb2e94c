import { cpus, freemem, totalmem } from 'node:os';
import { setImmediate as breathe } from 'node:timers/promises';
import type { Figures, Usage } from '../lib/model/host.ts';
import { runtimeOf } from '../lib/model/runtimes.ts';
import type { Consumption } from './drivers/driver.ts';
import type { Supervisor } from './supervisor.ts';

// Each reading costs Docker milliseconds, which a resume or a start would have to share.
const STILL_EVERY_MS = 30_000;

interface Reading extends Consumption {
  /** Monotonic milliseconds. */
  at: number;
}

function usageBetween(earlier: Reading, later: Reading): Usage {
  const spanMs = (later.takenAt ?? later.at) - (earlier.takenAt ?? earlier.at);
  const rate = (counter: 'cpuSeconds' | 'received' | 'sent'): number | undefined => {
    const perSecond = ((Number(later[counter]) - Number(earlier[counter])) * 1000) / spanMs;
    // A counter falls when a member of a process group ends.
    return Number.isFinite(perSecond) ? Math.max(Number(perSecond.toFixed(3)), 0) : undefined;
  };
  return { cpu: rate('cpuSeconds') ?? 0, memory: later.memory, received: rate('received'), sent: rate('sent') };
}

interface Latest {
  reading: Reading;
  usage?: Usage;
  /** It was warm and used no processor time, so its figures hardly change. */
  still?: boolean;
}

async function readInstance({ record, driver }: Supervisor, latest: Latest | undefined): Promise<Latest | undefined> {
  if (!['ready', 'draining', 'warm'].includes(record.stage)) return undefined;
  if (latest && performance.now() - latest.reading.at < (runtimeOf(driver.runtime).meterEveryMs ?? 0)) return latest;
  if (latest?.still && record.stage === 'warm' && performance.now() - latest.reading.at < STILL_EVERY_MS) return latest;
  // An instance may end at any moment; it then simply has no figures.
  const consumption = await driver.consumption(record.id).catch(() => undefined);
  if (consumption?.takenAt !== undefined && consumption.takenAt === latest?.reading.takenAt) return latest;
  const reading = consumption && { ...consumption, at: performance.now() };
  const usage = reading && latest && usageBetween(latest.reading, reading);
  return reading && { reading, usage, still: record.stage === 'warm' && usage?.cpu === 0 };
}

function readHost(): Reading {
  const busyMs = cpus().reduce((sum, { times }) => sum + times.user + times.nice + times.sys + times.irq, 0);
  return { cpuSeconds: busyMs / 1000, memory: totalmem() - freemem(), at: performance.now() };
}

function totalOf(uses: readonly Usage[]): Usage {
  const sum = (part: 'cpu' | 'memory'): number => uses.reduce((all, use) => all + use[part], 0);
  return { cpu: Number(sum('cpu').toFixed(3)), memory: sum('memory') };
}

/** Turns the counters of the host and its instances into use since the last reading. */
export class Meter {
  #host: Reading = readHost();
  #instances = new Map<string, Latest>();
  readonly #hostIs: 'machine' | 'instances';

  /** The agent's machine says nothing of a cluster, whose use is taken to be that of its instances. */
  constructor(hostIs: 'machine' | 'instances') {
    this.#hostIs = hostIs;
  }

  async read(supervisors: readonly Supervisor[]): Promise<Figures> {
    const readings = new Map<string, Latest>();
    const instances: Figures['instances'] = {};
    for (const supervisor of supervisors) {
      const { id } = supervisor.record;
      const latest = await readInstance(supervisor, this.#instances.get(id));
      await breathe();
      if (latest) readings.set(id, latest);
      if (latest?.usage) instances[id] = { ...latest.usage, latency: supervisor.probes.latency };
    }
    const hostReading = readHost();
    const host = this.#hostIs === 'machine' ? usageBetween(this.#host, hostReading) : totalOf(Object.values(instances));
    this.#host = hostReading;
    this.#instances = readings;
    return { host, instances };
  }
}
