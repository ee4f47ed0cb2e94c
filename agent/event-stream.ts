import { addAbortListener } from 'node:events';
import { type AgentEvent, type AgentState, HEARTBEAT_MS } from '../lib/model/agent-wire.ts';
import type { Figures, Usage } from '../lib/model/host.ts';
import type { Caller } from '../lib/model/ownership.ts';
import { runtimeOf } from '../lib/model/runtimes.ts';
import { ScopedClock } from '../lib/support/clock.ts';
import type { Consumption } from './drivers/driver.ts';
import type { Reader } from './fence.ts';
import type { Instances } from './instances.ts';
import type { Platform } from './platform.ts';
import type { Supervisor } from './supervisor.ts';

const FIGURES_EVERY_MS = 2000;
// Each reading costs Docker milliseconds, which a resume or a start would have to share.
const IDLE_FIGURES_EVERY_MS = 30_000;

/** The connection to one reader of the event stream. */
export interface EventSink {
  send(event: AgentEvent): void;
  close(): void;
  closed: AbortSignal;
}

/** Sends a snapshot and then every event, until the reader leaves. A change to the host is sent as a new snapshot. */
export async function streamEvents(
  sink: EventSink,
  caller: Caller,
  { state, instances, platform }: { state(): AgentState; instances: Instances; platform: Platform },
): Promise<void> {
  const { fence } = instances;
  // Another caller that waited for the same roll call may be admitted first, and must then answer one of its own.
  while (fence.isContested(caller)) if (await fence.callRoll(caller)) break;
  if (sink.closed.aborted) return;
  const send = (event: AgentEvent): void => {
    if (event.type !== 'lookup' || fence.getsLookups(reader)) sink.send(event);
  };
  const reader: Reader = {
    ...caller,
    callRoll: () => send({ type: 'heartbeat', epoch: fence.epoch, rollCall: true }),
    disconnect: sink.close,
  };
  // This comes before the snapshot, so that no command of an earlier leader can land after the snapshot.
  const rival = !fence.admit(reader) || undefined;
  const sendSnapshot = (): void => send({ type: 'snapshot', ...state() });
  send({ type: 'snapshot', ...state(), rival });
  instances.on('event', send).on('hostChanged', sendSnapshot);

  const timers = new ScopedClock(platform.clock);
  const meter = new Meter(
    platform,
    state().host.runtimes.some(({ cluster }) => cluster),
  );
  const measure = async (): Promise<void> => {
    const figures = await meter.read(instances.supervisors);
    if (!sink.closed.aborted) send({ type: 'figures', ...figures });
    timers.after(FIGURES_EVERY_MS, measure);
  };
  timers.after(FIGURES_EVERY_MS, measure);
  const beat = (): void => send({ type: 'heartbeat', epoch: fence.epoch, unledMs: fence.unledMs || undefined });
  timers.every(HEARTBEAT_MS, beat);
  fence.on('moved', beat);
  addAbortListener(sink.closed, () => {
    fence.leave(reader);
    fence.off('moved', beat);
    instances.off('event', send).off('hostChanged', sendSnapshot);
    timers.stop();
  });
}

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

function totalOf(uses: readonly Usage[]): Usage {
  const sum = (part: 'cpu' | 'memory'): number => uses.reduce((all, use) => all + use[part], 0);
  return { cpu: Number(sum('cpu').toFixed(3)), memory: sum('memory') };
}

interface Latest {
  reading: Reading;
  usage?: Usage;
  /** It was warm and used no processor time, so its figures hardly change. */
  isIdle?: boolean;
}

/** Turns the counters of the host and its instances into use since the last reading. */
class Meter {
  readonly #platform: Platform;
  /** The agent's machine says nothing of a cluster, whose use is taken to be that of its instances. */
  readonly #isCluster: boolean;
  #host: Reading;
  #instances = new Map<string, Latest>();

  constructor(platform: Platform, isCluster: boolean) {
    this.#platform = platform;
    this.#isCluster = isCluster;
    this.#host = this.#timed(platform.consumption());
  }

  async read(supervisors: readonly Supervisor[]): Promise<Figures> {
    const readings = new Map<string, Latest>();
    const instances: Figures['instances'] = {};
    for (const supervisor of supervisors) {
      const { id } = supervisor.record;
      const latest = await this.#readInstance(supervisor, this.#instances.get(id));
      // Lets a command through between two readings.
      await new Promise<void>((resolve) => this.#platform.clock.soon(resolve));
      if (latest) readings.set(id, latest);
      if (latest?.usage) instances[id] = { ...latest.usage, latency: supervisor.probes.latency };
    }
    const hostReading = this.#timed(this.#platform.consumption());
    const host = this.#isCluster ? totalOf(Object.values(instances)) : usageBetween(this.#host, hostReading);
    this.#host = hostReading;
    this.#instances = readings;
    return { host, instances };
  }

  async #readInstance({ record, driver }: Supervisor, latest: Latest | undefined): Promise<Latest | undefined> {
    if (!['ready', 'draining', 'warm'].includes(record.stage)) return undefined;
    const isWarm = record.stage === 'warm';
    const everyMs = Math.max(
      runtimeOf(driver.runtime).meterEveryMs ?? 0,
      isWarm && latest?.isIdle ? IDLE_FIGURES_EVERY_MS : 0,
    );
    if (latest && this.#platform.clock.monotonic() - latest.reading.at < everyMs) return latest;
    // An instance may end at any moment; it then simply has no figures.
    const consumption = await driver.consumption(record.id).catch(() => undefined);
    if (!consumption) return undefined;
    if (consumption.takenAt !== undefined && consumption.takenAt === latest?.reading.takenAt) return latest;
    const reading = this.#timed(consumption);
    const usage = latest && usageBetween(latest.reading, reading);
    return { reading, usage, isIdle: isWarm && usage?.cpu === 0 };
  }

  #timed(consumption: Consumption): Reading {
    return { ...consumption, at: this.#platform.clock.monotonic() };
  }
}
