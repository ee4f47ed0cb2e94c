import { performance } from 'node:perf_hooks';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { type MessagePort, parentPort } from 'node:worker_threads';
import { pause } from '../../../lib/support/clock.ts';
import { type VisitOptions, visit } from '../visit.ts';
import { type ThreadResult, wasOverloaded } from './bottleneck.ts';

/** One thread's part of a load. The thread posts `ThreadResult`s to `port`, then null. Any message to it stops it. */
export interface ThreadLoad extends VisitOptions {
  port: MessagePort;
  /** In order, in milliseconds after the start. */
  arrivals: number[];
  /** The start, in Unix milliseconds and by `process.hrtime`, which all threads share and nobody sets. */
  start: { unixMs: number; hrtime: bigint };
}

/** A thread that is behind must still read its sockets, or the clients under way would be timed wrongly too. */
const STARTS_PER_TURN = 8;
/** A timer cannot wait for much over 24 days. */
const MAX_SLEEP_MS = 60_000;
/** Copying a long load's results all at once would hold up the loads that overlap it. */
const REQUESTS_PER_MESSAGE = 200;

parentPort?.on('message', play);

/** Starts each client on time, whether or not earlier ones have finished. Clients cut off by a stop are left out. */
async function play({ port, arrivals, start, ...options }: ThreadLoad): Promise<void> {
  const elapsed = (): number => Number(process.hrtime.bigint() - start.hrtime) / 1e6;
  const stop = new AbortController();
  // Each client has its own signal, because adding a listener to a shared one takes longer the more it has.
  const running = new Map<AbortController, Promise<void>>();
  let unsent: ThreadResult = { requests: [], overloaded: 0 };
  port.once('message', () => {
    for (const controller of [stop, ...running.keys()]) controller.abort();
  });

  async function runClient(arrival: number, client: AbortController): Promise<void> {
    const lag = elapsed() - arrival;
    const before = performance.eventLoopUtilization();
    const visited = await visit(options, client.signal);
    running.delete(client);
    if (stop.signal.aborted) return;
    if (wasOverloaded(performance.eventLoopUtilization(before))) unsent.overloaded++;
    if (unsent.requests.push({ time: start.unixMs + arrival, lag, ...visited }) < REQUESTS_PER_MESSAGE) return;
    port.postMessage(unsent);
    unsent = { requests: [], overloaded: 0 };
  }

  for (const [index, arrival] of arrivals.entries()) {
    if (index % STARTS_PER_TURN === STARTS_PER_TURN - 1) await nextTurn();
    // This loops because a timer can fire a little early.
    while (elapsed() < arrival && !stop.signal.aborted) {
      await pause(Math.min(arrival - elapsed(), MAX_SLEEP_MS), stop.signal);
    }
    if (stop.signal.aborted) break;
    const client = new AbortController();
    running.set(client, runClient(arrival, client));
  }
  await Promise.all(running.values());
  port.postMessage(unsent);
  port.postMessage(null);
}
