import { setTimeout as sleep } from 'node:timers/promises';
import { DEFAULT_RETENTION_DAYS } from '../model/retention.ts';
import type { Store } from './store/store.ts';

const DAY_MS = 86_400_000;
const PRUNE_EVERY_MS = 3_600_000;
// Between two batches, in which DNS and the agents are served.
const PAUSE_MS = 5;

/** Keeps history within its retention: at the start, since a process may not live for an hour, and then hourly. */
export class Retention {
  /** To be set in the same turn of the event loop that opens the fleet, which is before the first pruning. */
  days: number = DEFAULT_RETENTION_DAYS;
  readonly #store: Store;
  #timer: NodeJS.Timeout;
  #closed = false;

  constructor(store: Store) {
    this.#store = store;
    this.#timer = setTimeout(() => this.#prune());
  }

  close(): void {
    this.#closed = true;
    clearTimeout(this.#timer);
  }

  async #prune(): Promise<void> {
    const batches = this.#store.history.prune(Date.now() - this.days * DAY_MS);
    // A batch that fails is reported, and ends the generator until the next hour.
    for (let done = false; !done; ) {
      done = true;
      this.#store.record(() => {
        done = batches.next().done === true;
      });
      await sleep(PAUSE_MS);
      if (this.#closed) return;
    }
    this.#timer = setTimeout(() => this.#prune(), PRUNE_EVERY_MS);
  }
}
