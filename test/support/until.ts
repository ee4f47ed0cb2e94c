import { setTimeout as sleep } from 'node:timers/promises';

/** Polls until `check` gives something truthy. The limit only ends a test that would hang; it measures nothing. */
export async function until(what, check, limitMs = 60_000, pauseMs = 25) {
  const deadline = performance.now() + limitMs;
  for (;;) {
    const result = await check();
    if (result) return result;
    if (performance.now() > deadline) throw new Error(`Gave up waiting until ${what}`);
    await sleep(pauseMs);
  }
}
