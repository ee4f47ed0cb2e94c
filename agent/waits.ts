import { addAbortListener } from 'node:events';
import { type Clock, pause, sleep } from '../lib/support/clock.ts';
import type { Driver, Traffic } from './drivers/driver.ts';

// The two open-ended waits in an instance's life: for its clients to leave, and for it to exit.

// A client that was given the address at the last moment still has to connect, even with a TTL of 0.
const CONNECT_GRACE_MS = 1000;
// Reading a byte counter can take a whole process.
const POLL_MS = { proxy: 100, connections: 200, bytes: 1000 };
const SILENCE_MEANS_IDLE_MS = 3000;
const RETRY_MS = 1000;

interface Draining {
  readTraffic(): Promise<Traffic>;
  afterTtl(): Promise<void>;
  clock: Clock;
}

/** Waits out the TTL, then waits up to `drainTimeout` for open connections to end. Both are in seconds. */
export async function drain(
  { readTraffic, afterTtl, clock }: Draining,
  { ttl, drainTimeout }: { ttl: number; drainTimeout: number },
  signal: AbortSignal,
): Promise<void> {
  await sleep(ttl * 1000 + CONNECT_GRACE_MS, signal, clock);
  await afterTtl();
  const deadline = clock.monotonic() + drainTimeout * 1000;
  let last = { bytes: -1, at: 0 };
  // The kernel's socket table is not read atomically and can skip a row, so one empty reading is not enough.
  let emptyReadings = 0;
  while (clock.monotonic() < deadline) {
    // When the runtime cannot say, assume that someone is still connected.
    const traffic = await readTraffic().catch(() => ({ connections: 1 }));
    if ('connections' in traffic) {
      emptyReadings = traffic.connections === 0 ? emptyReadings + 1 : 0;
      if (emptyReadings === 2) return;
    } else if (traffic.bytes !== last.bytes) {
      last = { bytes: traffic.bytes, at: clock.monotonic() };
    } else if (clock.monotonic() - last.at > SILENCE_MEANS_IDLE_MS) {
      return;
    }
    await sleep(POLL_MS['bytes' in traffic ? 'bytes' : 'connections'], signal, clock);
  }
}

/** Behind a proxy that has other instances to use, no client needs this one's address, so there is no TTL to wait for. */
export async function untilUnused(isUnused: () => Promise<boolean>, clock: Clock, signal: AbortSignal): Promise<void> {
  // The pause after an empty reading lets the proxy's log of the last request arrive.
  for (let emptyReadings = 0; emptyReadings < 2; ) {
    await sleep(POLL_MS.proxy, signal, clock);
    emptyReadings = (await isUnused().catch(() => false)) ? emptyReadings + 1 : 0;
  }
}

/** One wait for an instance's exit, shared by its stages, so that a resume asks nothing more of the runtime. */
export class ExitWatch {
  readonly #driver: Driver;
  readonly #id: string;
  readonly #clock: Clock;
  readonly #closed = new AbortController();
  /** Fails the stage that is waiting. Racing one long-lived promise would keep every past stage in memory. */
  #fail: ((error: unknown) => void) | undefined;
  #ending: { error: unknown } | undefined;

  constructor(driver: Driver, id: string, clock: Clock) {
    this.#clock = clock;
    this.#driver = driver;
    this.#id = id;
  }

  /** Throws when the instance has ended, or at `signal`. The instance must have been started. */
  throwOnExit(signal: AbortSignal): Promise<never> {
    if (this.#ending) return Promise.reject(this.#ending.error);
    if (!this.#fail) void this.#watch();
    return new Promise((_never, reject) => {
      this.#fail = reject;
      addAbortListener(signal, () => reject(signal.reason));
    });
  }

  close(): void {
    this.#closed.abort();
  }

  async #watch(): Promise<void> {
    const { signal } = this.#closed;
    let ending: string | undefined;
    // A driver that cannot look, as when the agent is short of files, has not seen an end. The probes go on meanwhile.
    while (ending === undefined && !signal.aborted) {
      ending = await this.#driver
        .exited(this.#id, signal)
        .catch(async () => void (await pause(RETRY_MS, signal, this.#clock)));
    }
    const error: unknown = ending === undefined ? signal.reason : new Error(`It ${ending}.`);
    this.#ending = { error };
    this.#fail?.(error);
  }
}
