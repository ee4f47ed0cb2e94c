import { REPORT_NOW_MS } from '../../lib/model/agent-wire.ts';
import type { Counting } from '../../lib/model/demand.ts';
import {
  type ArrivalLog,
  burstIn,
  logArrivals,
  markTick,
  mayBeBurst,
  startArrivalLog,
} from '../../lib/optimizer/burst.ts';
import { instancesFor } from '../../lib/optimizer/sizing.ts';
import { demandOf } from './counts.ts';

// A flow that ignores a burst is not told of it ten times a second.
const REPEAT_AFTER_MS = 5000;

/** The supply and settings that a service's counts are compared with. */
export interface BurstInput {
  counting: Counting;
  /** In seconds. */
  interval: number;
  /** The capacity of one instance, per interval. */
  capacity: number;
  /** The target in force, since what is already starting need not be asked for again. */
  instances: number;
  max: number;
  /** The connections in the last whole interval. */
  connections: number;
}

/** What one host counted for one service since its last report. */
export interface HostReading {
  host: string;
  /** Requests, where they are counted. */
  opened: number;
  uncounted: boolean;
  spanMs: number;
}

export interface BurstResult {
  /** The demand per interval, if there is a burst to announce. */
  demand?: number;
  /** The service's agents should count their connections more often. */
  reportNow: boolean;
}

/** Follows one service's running counts, and says when they outrun its instances. Times are monotonic. */
export class BurstWatch {
  readonly #lookups: ArrivalLog = startArrivalLog();
  readonly #connections: ArrivalLog = startArrivalLog();
  #lookupsAt: number | undefined;
  /** Hosts report in their own time, so a reading of the service is one report from each. */
  readonly #round = new Map<string, HostReading>();
  #uncounted = false;
  #askedAt = -Infinity;
  #announced = { needed: 0, at: -Infinity };

  /** `count` arrived between the two times, and nothing else since the last call. */
  addLookups(count: number, from: number, to: number): void {
    logArrivals(this.#lookups, count, to - (this.#lookupsAt ?? from));
    this.#lookupsAt = to;
  }

  /** `hosts` is how many hosts serve the service. Returns whether there is anything new to judge. */
  addConnections(reading: HostReading, hosts: number): boolean {
    const overtaken = this.#round.has(reading.host) && this.#closeRound();
    this.#round.set(reading.host, reading);
    return (this.#round.size >= hosts && this.#closeRound()) || overtaken;
  }

  tick(): void {
    markTick(this.#lookups);
    markTick(this.#connections);
    this.#announced.needed = 0;
  }

  judge(input: BurstInput, now: number): BurstResult {
    const { counting, capacity, instances } = input;
    if (instances >= input.max) return { reportNow: false };
    const supply = { count: capacity * Math.max(instances, 1), spanMs: input.interval * 1000 };
    const isCurrent = now - (this.#lookupsAt ?? -Infinity) < REPORT_NOW_MS;
    const mayAsk = counting !== 'lookups' && isCurrent && now - this.#askedAt > REPORT_NOW_MS / 2;
    const reportNow = mayAsk && mayBeBurst(this.#lookups, supply);
    if (reportNow) this.#askedAt = now;

    const lookups = isCurrent ? burstIn(this.#lookups, supply) : undefined;
    const connected = this.#connections.quiet < REPORT_NOW_MS ? burstIn(this.#connections, supply) : undefined;
    if (lookups === undefined && connected === undefined) return { reportNow };
    const connections = { count: connected ?? input.connections, uncounted: this.#uncounted, unheard: false };
    const demand = demandOf(counting, { lookups: lookups ?? 0, connections, capacity, instances }) ?? 0;
    const needed = instancesFor(demand, capacity);
    const isOld = needed <= this.#announced.needed && now - this.#announced.at < REPEAT_AFTER_MS;
    if (needed <= Math.max(instances, 1) || isOld) return { reportNow };
    this.#announced = { needed, at: now };
    return { demand, reportNow };
  }

  #closeRound(): boolean {
    const readings = [...this.#round.values()];
    this.#round.clear();
    const opened = readings.reduce((sum, reading) => sum + reading.opened, 0);
    this.#uncounted = readings.some(({ uncounted }) => uncounted);
    logArrivals(this.#connections, opened, Math.max(...readings.map(({ spanMs }) => spanMs)));
    return opened > 0;
  }
}
