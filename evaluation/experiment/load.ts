import { setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { intervalEnd } from '../../lib/model/interval.ts';
import { plural } from '../../lib/model/units.ts';
import { pause } from '../../lib/support/clock.ts';
import { batchArrivals } from './generator/arrivals.ts';
import { type Destination, type Visit, visit } from './visit.ts';

export interface Load {
  /** Clients in each interval. */
  batches: Iterable<number>;
  /** In seconds. */
  interval: number;
  /** Asked before each batch, since a redeploy may move the name server. */
  destination(): Destination;
  onBatch(batch: Batch): void;
}

export interface Batch {
  /** From 1. */
  batch: number;
  /** The start of its interval, in Unix milliseconds. */
  time: number;
  requests: number;
  failed: number;
  /** How many addresses served it. */
  instances: number;
  /** The first one. */
  failure?: string;
}

// Clients arrive from the middle of the interval, which leaves the first half for instances to start, and over a
// sixth of it, so that the last lookup falls well inside.
const FIRST_CLIENT_AT = 1 / 2;
const CLIENTS_SPREAD_OVER = 1 / 6;
const CLIENT_LIMIT_MS = 60_000;

/** Plays one batch per interval, from the next whole one, whether or not earlier clients have finished. */
export async function playLoad(load: Load, signal: AbortSignal): Promise<void> {
  const length = load.interval * 1000;
  setMaxListeners(0, signal);
  const running = new Set<Promise<void>>();
  let number = 0;
  for (const requests of load.batches) {
    const batch = ++number;
    const time = intervalEnd(Date.now(), load.interval);
    const wait = Math.max(time + length * FIRST_CLIENT_AT - Date.now(), 0);
    await pause(wait, signal);
    if (signal.aborted) break;
    const playing = playBatch(requests, length * CLIENTS_SPREAD_OVER, load.destination(), signal).then((visits) => {
      running.delete(playing);
      if (!signal.aborted) load.onBatch({ batch, time, ...summarize(visits) });
    });
    running.add(playing);
  }
  await Promise.all(running);
}

function playBatch(
  requests: number,
  spreadMs: number,
  destination: Destination,
  signal: AbortSignal,
): Promise<Visit[]> {
  const client = (arrival: number): Promise<Visit> =>
    sleep(arrival, undefined, { signal }).then(
      () => visit({ destination, timeoutMs: CLIENT_LIMIT_MS }, signal),
      () => ({ bytes: 0, error: 'cancelled' }),
    );
  return Promise.all(batchArrivals(requests, spreadMs).map(client));
}

function summarize(visits: Visit[]): Omit<Batch, 'batch' | 'time'> {
  const failures = visits.flatMap(({ error }) => error ?? []);
  const addresses = new Set(visits.flatMap(({ address, error }) => (error ? [] : address)));
  return { requests: visits.length, failed: failures.length, instances: addresses.size, failure: failures[0] };
}

export function describeBatch({ requests, failed, instances, failure }: Batch): string {
  const outcome = failed === 0 ? 'none failed' : `${failed} failed (${failure})`;
  return `${plural(requests, 'request')} on ${plural(instances, 'instance')}, ${outcome}`;
}
