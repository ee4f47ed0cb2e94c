import { setTimeout as sleep } from 'node:timers/promises';
import type { Traffic } from './drivers/driver.ts';

// A client that was given the address at the last moment still has to connect, even with a TTL of 0.
const CONNECT_GRACE_MS = 1000;
// Reading a byte counter can take a whole process.
const POLL_MS = { connections: 200, bytes: 1000 };
const SILENCE_MEANS_IDLE_MS = 3000;

/** Waits out the TTL, then waits up to `drainTimeout` for open connections to end. Both are in seconds. */
export async function drain(
  readTraffic: () => Promise<Traffic>,
  { ttl, drainTimeout }: { ttl: number; drainTimeout: number },
  signal: AbortSignal,
  afterTtl: () => Promise<void>,
): Promise<void> {
  await sleep(ttl * 1000 + CONNECT_GRACE_MS, undefined, { signal });
  await afterTtl();
  const deadline = performance.now() + drainTimeout * 1000;
  let last = { bytes: -1, at: 0 };
  // The kernel's socket table is not read atomically and can skip a row, so one empty reading is not enough.
  let emptyReadings = 0;
  while (performance.now() < deadline) {
    // When the runtime cannot say, assume that someone is still connected.
    const traffic = await readTraffic().catch(() => ({ connections: 1 }));
    if ('connections' in traffic) {
      emptyReadings = traffic.connections === 0 ? emptyReadings + 1 : 0;
      if (emptyReadings === 2) return;
    } else if (traffic.bytes !== last.bytes) {
      last = { bytes: traffic.bytes, at: performance.now() };
    } else if (performance.now() - last.at > SILENCE_MEANS_IDLE_MS) {
      return;
    }
    await sleep(POLL_MS['bytes' in traffic ? 'bytes' : 'connections'], undefined, { signal });
  }
}
