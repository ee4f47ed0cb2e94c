import { addAbortListener } from 'node:events';
import type { Driver } from './drivers/driver.ts';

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
    const error = await this.#driver.exited(this.#id, this.#closed.signal).then(
      (ending) => new Error(`It ${ending}.`),
      (cause: unknown) => cause,
    );
    this.#ending = { error };
    this.#fail?.(error);
  }
}
