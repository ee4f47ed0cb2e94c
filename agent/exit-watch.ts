import { addAbortListener } from 'node:events';
import { pause } from '../lib/support/clock.ts';
import type { Driver } from './drivers/driver.ts';

const RETRY_MS = 1000;

/** One wait for an instance's end, shared by its stages, so that a resume asks nothing more of the runtime. */
export class ExitWatch {
  readonly #driver: Driver;
  readonly #id: string;
  readonly #closed = new AbortController();
  /** Of the stage that is waiting. Racing one long-lived promise instead would keep every past stage in memory. */
  #fail: ((error: unknown) => void) | undefined;
  #ending: { error: unknown } | undefined;

  constructor(driver: Driver, id: string) {
    this.#driver = driver;
    this.#id = id;
  }

  /** Throws when the instance has ended, or at `signal`. The instance must have been started. */
  crash(signal: AbortSignal): Promise<never> {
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
      ending = await this.#driver.exited(this.#id, signal).catch(async () => void (await pause(RETRY_MS, signal)));
    }
    const error: unknown = ending === undefined ? signal.reason : new Error(`It ${ending}.`);
    this.#ending = { error };
    this.#fail?.(error);
  }
}
