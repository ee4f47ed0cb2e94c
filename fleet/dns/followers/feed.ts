import { MOST_PATCHES } from '../../../dns-lb/follow/wire.ts';
import type { DnsPatch } from '../../../dns-lb/table.ts';
import type { Clock } from '../../../lib/support/clock.ts';

/** The latest patches of one table, numbered. */
export class Feed {
  readonly id: string;
  #patches: DnsPatch[] = [];
  #position = 0;

  constructor(id: string) {
    this.id = id;
  }

  get position(): number {
    return this.#position;
  }

  /** Keeps no patch while no follower reads the feed. */
  add(patch: DnsPatch, isRead: boolean): void {
    this.#position += 1;
    this.#patches = isRead ? [...this.#patches.slice(1 - MOST_PATCHES), patch] : [];
  }

  /** Returns the patches after a position, or undefined if the follower needs the whole table. */
  since(position: number): DnsPatch[] | undefined {
    const from = this.#patches.length - (this.#position - position);
    return from < 0 || position > this.#position ? undefined : this.#patches.slice(from);
  }
}

// Some conditions come true by time alone, as when a follower falls silent.
const CHECK_EVERY_MS = 100;

/** Callbacks that each wait for a condition, up to a time limit. */
export class Waiters {
  readonly #clock: Clock;
  /** Each waiter's condition, by the function that ends its wait. */
  readonly #all = new Map<() => void, () => boolean>();

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  /** Calls `then` at once if the condition holds already. */
  when(isDone: () => boolean, limitMs: number, then: () => void): void {
    if (isDone()) return void then();
    const end = (): void => {
      if (!this.#all.delete(end)) return;
      for (const cancel of timers) cancel();
      then();
    };
    const timers = [this.#clock.after(limitMs, end), this.#clock.every(CHECK_EVERY_MS, () => isDone() && end())];
    this.#all.set(end, isDone);
  }

  check(): void {
    for (const [end, isDone] of [...this.#all]) if (isDone()) end();
  }

  endAll(): void {
    for (const end of [...this.#all.keys()]) end();
  }
}
