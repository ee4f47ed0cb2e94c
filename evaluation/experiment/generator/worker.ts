import { performance } from 'node:perf_hooks';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { parentPort } from 'node:worker_threads';
import { pause } from '../../../lib/support/clock.ts';
import { visit } from '../visit.ts';
import {
  type ClientRecord,
  monotonicNow,
  type ThreadLoad,
  type ThreadResult,
  type WorkerReply,
  type WorkerRequest,
  wasOverloaded,
} from './results.ts';

/** A thread that is behind still reads its sockets, or the clients under way would be timed wrongly too. */
const STARTS_PER_TURN = 8;
/** A timer cannot wait for much over 24 days. */
const LONGEST_SLEEP_MS = 60_000;

/** Starts each client on time, whether or not earlier ones have finished. Those cut off by `signal` are left out. */
export async function playLoadInThread(
  load: ThreadLoad,
  onRequest: (request: ClientRecord, isOverloaded: boolean) => void,
  signal: AbortSignal,
): Promise<void> {
  // A signal each, since adding a listener to a shared one takes longer the more it has.
  const running = new Map<AbortController, Promise<void>>();
  signal.addEventListener('abort', () => {
    for (const client of running.keys()) client.abort();
  });

  async function runClient(arrival: number, client: AbortController): Promise<void> {
    const lag = monotonicNow() - load.monotonicStart - arrival;
    const before = performance.eventLoopUtilization();
    const seen = await visit(load, client.signal);
    running.delete(client);
    if (signal.aborted) return;
    onRequest({ time: load.startAt + arrival, lag, ...seen }, wasOverloaded(performance.eventLoopUtilization(before)));
  }

  for (const [index, arrival] of load.arrivals.entries()) {
    if (index % STARTS_PER_TURN === STARTS_PER_TURN - 1) await nextTurn();
    await waitUntil(load.monotonicStart + arrival, signal);
    if (signal.aborted) break;
    const client = new AbortController();
    running.set(client, runClient(arrival, client));
  }
  await Promise.all(running.values());
}

async function waitUntil(due: number, signal: AbortSignal): Promise<void> {
  // A timer can fire a little early.
  for (let left = due - monotonicNow(); left > 0 && !signal.aborted; left = due - monotonicNow()) {
    await pause(Math.min(left, LONGEST_SLEEP_MS), signal);
  }
}

/** Copying a long play's results all at once would hold up the plays that overlap it. */
const REQUESTS_PER_REPORT = 200;

const stops = new Map<number, AbortController>();

parentPort?.on('message', ({ play, load }: WorkerRequest) => {
  if (load) void run(play, load);
  else stops.get(play)?.abort();
});

async function run(play: number, load: ThreadLoad): Promise<void> {
  let unsent: ThreadResult = { requests: [], overloaded: 0 };
  const report = (isLast: boolean): void => {
    parentPort?.postMessage({ play, isLast, ...unsent } satisfies WorkerReply);
    unsent = { requests: [], overloaded: 0 };
  };
  const onRequest = (request: ClientRecord, isOverloaded: boolean): void => {
    if (isOverloaded) unsent.overloaded++;
    if (unsent.requests.push(request) === REQUESTS_PER_REPORT) report(false);
  };
  const stop = new AbortController();
  stops.set(play, stop);
  await playLoadInThread(load, onRequest, stop.signal);
  stops.delete(play);
  report(true);
}
