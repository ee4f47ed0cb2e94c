import { setTimeout as sleep } from 'node:timers/promises';
import { pause } from '../../../lib/support/clock.ts';

const POLL_MS = 150;

/** Polls until `check` returns a truthy value. The fleet times what is measured, so polling does not affect it. */
export async function until<Found>(
  what: string,
  check: () => Promise<Found | undefined | false>,
  seconds: number,
  signal?: AbortSignal,
): Promise<Found> {
  const deadline = performance.now() + seconds * 1000;
  for (;;) {
    signal?.throwIfAborted();
    const found = await check();
    if (found) return found;
    if (performance.now() > deadline) throw new Error(`After ${seconds} s it was still waiting until ${what}.`);
    await pause(POLL_MS, signal);
  }
}

export async function sleepUntil(time: number, signal: AbortSignal): Promise<void> {
  await sleep(Math.max(time - Date.now(), 0), undefined, { signal });
}

/** Repeats `work` until the returned function is called. That function throws the last error of `work`, if any. */
export function repeatEvery(ms: number, work: () => Promise<unknown>): () => Promise<void> {
  const stopped = new AbortController();
  const failures: unknown[] = [];
  const repeating = (async (): Promise<void> => {
    while (await sleep(ms, true, { signal: stopped.signal }).catch(() => false)) {
      await work().catch((error: unknown) => failures.push(error));
    }
  })();
  return async () => {
    stopped.abort();
    await repeating;
    if (failures.length > 0) throw failures.at(-1);
  };
}
