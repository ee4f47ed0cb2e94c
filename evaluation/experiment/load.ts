import { setMaxListeners } from 'node:events';
import { EdgetideError } from '../../lib/model/errors.ts';
import { intervalEnd } from '../../lib/model/interval.ts';
import { plural } from '../../lib/model/units.ts';
import { pause } from '../../lib/support/clock.ts';
import type { Trace } from '../backtest/trace.ts';
import { type Destination, visit } from './visit.ts';

/** The limit for one load. Each client leaves a record of about 300 bytes in memory. */
export const MAX_ARRIVALS = 500_000;

/** Returns evenly spaced arrivals, the first at 0 and the last before `spreadMs`. */
export function batchArrivals(clients: number, spreadMs: number): number[] {
  if (!Number.isInteger(clients) || clients < 0 || !isAmount(spreadMs)) {
    const problem = `A batch cannot have ${clients} clients over ${spreadMs} ms.`;
    throw new EdgetideError('invalid', problem, 'Give a whole number of clients and a time, both 0 or more.');
  }
  checkArrivalCount(clients);
  return Array.from({ length: clients }, (_, i) => (i * spreadMs) / clients);
}

/** Returns an arrival every `1 / perSecond` seconds, the first at 0 and the last before the end. */
export function rateArrivals(perSecond: number, seconds: number): number[] {
  if (!isAmount(perSecond) || !isAmount(seconds)) {
    const problem = `A load cannot have ${perSecond} clients a second for ${seconds} s.`;
    throw new EdgetideError('invalid', problem, 'Give a rate and a time, both 0 or more.');
  }
  // Rounded first, since 1.1 * 100 is a little over 110.
  const length = Math.ceil(Number((perSecond * seconds).toPrecision(12)));
  checkArrivalCount(length);
  return Array.from({ length }, (_, i) => (i * 1000) / perSecond);
}

export function checkArrivalCount(count: number): void {
  if (count <= MAX_ARRIVALS) return;
  const problem = `The load has ${count} clients, and the limit is ${MAX_ARRIVALS} at a time.`;
  throw new EdgetideError('invalid', problem, 'Lower the rate, or shorten the load.');
}

const isAmount = (value: number): boolean => Number.isFinite(value) && value >= 0;

/** One process can play this many clients in an interval without itself becoming the bottleneck. */
export const LARGEST_BATCH = 5000;

/** The load of Valsamas et al.: 100 clients seven times, then 20 three times. */
export function* paperCycle(count = Infinity): Generator<number> {
  for (let batch = 0; batch < count; batch++) yield batch % 10 < 7 ? 100 : 20;
}

/** Returns a batch for each row from `fromRow`, which counts from 1. A gap becomes a batch with no clients. */
export function traceBatches({ rows }: Trace, fromRow: number, count: number, scale: number): number[] {
  if (fromRow > rows.length) {
    throw new EdgetideError('invalid', `The trace has only ${rows.length} rows.`, 'Choose an earlier --from-row.');
  }
  const batches = rows.slice(fromRow - 1, fromRow - 1 + count).map(({ demand }) => Math.round((demand ?? 0) * scale));
  const tooLarge = batches.findIndex((clients) => clients > LARGEST_BATCH);
  if (tooLarge >= 0) {
    const problem = `Row ${fromRow + tooLarge} needs ${batches[tooLarge]} clients, and the limit is ${LARGEST_BATCH}.`;
    throw new EdgetideError('invalid', problem, 'Shrink the trace with --scale, such as --scale 0.1.');
  }
  return batches;
}

interface BatchLoad {
  /** Clients in each interval. */
  batches: Iterable<number>;
  /** In seconds. */
  interval: number;
  /** This is called before each batch, because a redeploy may move the name server. */
  destination(): Destination;
  onBatch(batch: Batch): void;
}

export interface Batch {
  /** The batch's number, from 1. */
  batch: number;
  /** The start of its interval, in Unix milliseconds. */
  time: number;
  requests: number;
  failed: number;
  /** How many addresses served the batch. */
  instances: number;
  /** The first failed request's error. */
  failure?: string;
}

// Clients arrive from the middle of the interval, so instances have the first half to start in. They arrive over a
// sixth of it, so the last lookup falls well inside the interval.
const FIRST_CLIENT_AT = 1 / 2;
const CLIENTS_SPREAD_OVER = 1 / 6;
const CLIENT_LIMIT_MS = 60_000;

/** Plays one batch per interval, from the next whole one, whether or not earlier clients have finished. */
export async function playLoad(load: BatchLoad, signal: AbortSignal): Promise<void> {
  const length = load.interval * 1000;
  setMaxListeners(0, signal);
  async function playBatch(batch: number, time: number, arrivals: number[], destination: Destination): Promise<void> {
    const options = { destination, timeoutMs: CLIENT_LIMIT_MS };
    const visits = await Promise.all(arrivals.map((ms) => pause(ms, signal).then(() => visit(options, signal))));
    if (signal.aborted) return;
    const failures = visits.flatMap(({ error }) => error ?? []);
    const instances = new Set(visits.flatMap(({ address, error }) => (error ? [] : address))).size;
    load.onBatch({ batch, time, requests: visits.length, failed: failures.length, instances, failure: failures[0] });
  }

  const running = new Set<Promise<unknown>>();
  let batch = 0;
  for (const clients of load.batches) {
    const time = intervalEnd(Date.now(), load.interval);
    await pause(Math.max(time + length * FIRST_CLIENT_AT - Date.now(), 0), signal);
    if (signal.aborted) break;
    const playing = playBatch(++batch, time, batchArrivals(clients, length * CLIENTS_SPREAD_OVER), load.destination());
    running.add(playing);
    void playing.then(() => running.delete(playing));
  }
  await Promise.all(running);
}

export function describeBatch({ requests, failed, instances, failure }: Batch): string {
  const result = failed === 0 ? 'none failed' : `${failed} failed (${failure})`;
  return `${plural(requests, 'request')} on ${plural(instances, 'instance')}, ${result}`;
}
