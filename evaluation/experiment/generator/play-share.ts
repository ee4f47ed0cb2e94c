import { performance } from 'node:perf_hooks';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { pause } from '../../../lib/support/clock.ts';
import { visit } from '../visit.ts';
import { wasCrowded } from './bottleneck.ts';
import { type Request, type Share, steadyNow } from './protocol.ts';

/** A thread that is behind still reads its sockets, or the clients under way would be timed wrongly too. */
const STARTS_PER_TURN = 8;
/** A timer cannot wait for much over 24 days. */
const LONGEST_SLEEP_MS = 60_000;

/** Starts each client on time, whether or not earlier ones have finished. Those cut off by `signal` are left out. */
export async function playShare(
  share: Share,
  onRequest: (request: Request, isCrowded: boolean) => void,
  signal: AbortSignal,
): Promise<void> {
  // A signal each, since adding a listener to a shared one takes longer the more it has.
  const running = new Map<AbortController, Promise<void>>();
  signal.addEventListener('abort', () => {
    for (const client of running.keys()) client.abort();
  });

  async function runClient(arrival: number, client: AbortController): Promise<void> {
    const lag = steadyNow() - share.steadyStart - arrival;
    const before = performance.eventLoopUtilization();
    const seen = await visit(share, client.signal);
    running.delete(client);
    if (signal.aborted) return;
    onRequest({ time: share.startAt + arrival, lag, ...seen }, wasCrowded(performance.eventLoopUtilization(before)));
  }

  for (const [index, arrival] of share.arrivals.entries()) {
    if (index % STARTS_PER_TURN === STARTS_PER_TURN - 1) await nextTurn();
    await reach(share.steadyStart + arrival, signal);
    if (signal.aborted) break;
    const client = new AbortController();
    running.set(client, runClient(arrival, client));
  }
  await Promise.all(running.values());
}

async function reach(due: number, signal: AbortSignal): Promise<void> {
  // A timer can fire a little early.
  for (let left = due - steadyNow(); left > 0 && !signal.aborted; left = due - steadyNow()) {
    await pause(Math.min(left, LONGEST_SLEEP_MS), signal);
  }
}
