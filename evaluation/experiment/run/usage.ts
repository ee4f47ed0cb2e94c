import type { Client } from '../../../lib/client/client.ts';
import type { SampleRow } from '../results/result.ts';
import { repeatEvery, until } from './waiting.ts';

/** Readings are fetched seldom, so that fetching adds little to the CPU that they measure. */
const FETCH_MS = 5000;
const WAIT_LIMIT_SECONDS = 120;
/** Instances that go unread for this long are taken to have no meter, as on some clusters. */
const UNMETERED_AFTER_MS = 15_000;

/** One host's usage, over the span that ends at `time` on this machine's clock. */
export interface Reading {
  host: string;
  time: number;
  /** In percent of the whole host. */
  hostCpu: number;
  /** In MB. */
  hostMemory: number;
  /** The CPU of the experiment's instances there, in percent of one core. Absent if they were not read this time. */
  serviceCpu?: number;
  serviceMemory?: number;
  /** How many instances `serviceCpu` and `serviceMemory` cover. */
  instancesRead: number;
}

const hasInstances = ({ instancesRead }: Reading): boolean => instancesRead > 0;

function covering(readings: readonly Reading[], from: number, to: number): Reading[] {
  return readings.filter(({ time }, index) => time >= from && (readings[index - 1]?.time ?? 0) < to);
}

/** Whether a host's instances have been read up to `to`, or will not be. */
function areInstancesRead(readings: readonly Reading[], to: number): boolean {
  const [first, last, read] = [readings[0], readings.at(-1), readings.findLast(hasInstances)];
  if (!first || !last || last.time < to) return false;
  return (read?.time ?? 0) >= to || last.time - (read ?? first).time > UNMETERED_AFTER_MS;
}

/** Follows hosts' CPU and memory through one run. Their agents take the readings. */
export class UsageMonitor {
  readonly #client: Client;
  readonly #service: string;
  readonly #everyMs: number;
  readonly #hosts: Map<string, { after?: number; readings: Reading[] }>;
  #fetching: Promise<unknown> = Promise.resolve();
  #stop: (() => Promise<void>) | undefined;

  constructor(client: Client, service: string, hosts: string[], everySeconds: number) {
    this.#client = client;
    this.#service = service;
    this.#everyMs = Math.round(everySeconds * 1000);
    this.#hosts = new Map(hosts.map((host) => [host, { readings: [] }]));
  }

  /** Resolves once each host has a reading. */
  async start(signal: AbortSignal): Promise<void> {
    this.#stop = repeatEvery(FETCH_MS, () => this.#fetch());
    await this.since(Date.now(), signal);
  }

  /** Waits for the readings that cover the time from `from` to `to`, and returns them. */
  async since(from: number, signal: AbortSignal, to: number = Date.now()): Promise<Reading[]> {
    const hasEnd = (readings: Reading[]): boolean => (readings.at(-1)?.time ?? 0) >= to;
    const all = await this.#fetchUntil('every host has reported its CPU', hasEnd, signal);
    return all.flatMap((readings) => covering(readings, from, to));
  }

  /** Like `since`, for the service's instances. A busy agent reads them less often, so the last may end later. */
  async ofService(from: number, signal: AbortSignal, to: number): Promise<Reading[]> {
    const all = await this.#fetchUntil(
      'the instances have been read',
      (readings) => areInstancesRead(readings, to),
      signal,
    );
    return all.flatMap((readings) => covering(readings.filter(hasInstances), from, to));
  }

  /** Waits for a reading since `from` that covers `count` instances. An agent reads many of them only now and then. */
  ofAll(count: number, from: number, signal: AbortSignal): Promise<Reading> {
    const find = async (): Promise<Reading | undefined> =>
      (await this.since(from, signal)).find(({ instancesRead }) => instancesRead >= count);
    return until(`all ${count} instances have been read`, find, WAIT_LIMIT_SECONDS, signal);
  }

  /** Returns all readings. A failed fetch is ignored: the next one made up for it, or the run has already failed. */
  async stop(): Promise<SampleRow[]> {
    await this.#stop?.().catch(() => undefined);
    const readings = [...this.#hosts.values()].flatMap((host) => host.readings);
    return readings.map(({ host, time, instancesRead: _, ...values }) => {
      return { kind: 'usage', time, labels: { host }, values };
    });
  }

  /** Returns each host's readings, once `isDone` holds for all of them. */
  async #fetchUntil(what: string, isDone: (readings: Reading[]) => boolean, signal: AbortSignal): Promise<Reading[][]> {
    const all = [...this.#hosts.values()].map(({ readings }) => readings);
    await until(
      what,
      () => this.#fetch().then(() => all.every(isDone)),
      WAIT_LIMIT_SECONDS + this.#everyMs / 1000,
      signal,
    );
    return all;
  }

  #fetch(): Promise<unknown> {
    const fetchAll = (): Promise<unknown> => Promise.all([...this.#hosts.keys()].map((host) => this.#fetchFrom(host)));
    this.#fetching = this.#fetching.then(fetchAll, fetchAll);
    return this.#fetching;
  }

  async #fetchFrom(host: string): Promise<void> {
    const known = this.#hosts.get(host) ?? { readings: [] };
    const asked = Date.now();
    const { now, samples } = await this.#client.hostSamples(host, { everyMs: this.#everyMs, after: known.after });
    const skew = now - Math.round((asked + Date.now()) / 2);
    // The samples that the first call finds were taken for an earlier run.
    for (const { time, cpu, memory, instances } of known.after === undefined ? [] : samples) {
      const own = Object.entries(instances).filter(([id]) => id.startsWith(this.#service));
      const sum = (key: 'cpu' | 'memory'): number => own.reduce((total, [, usage]) => total + usage[key], 0);
      const service = own.length > 0 && { serviceCpu: sum('cpu') * 100, serviceMemory: sum('memory') / 1e6 };
      const whole = { hostCpu: cpu * 100, hostMemory: memory / 1e6 };
      known.readings.push({ host, time: time - skew, ...whole, ...service, instancesRead: own.length });
    }
    known.after = samples.at(-1)?.time ?? known.after ?? now;
  }
}
