// Some conditions come true by time alone, as when a name server falls silent.
const LOOK_EVERY_MS = 100;

interface Waiter {
  isDone(): boolean;
  end(): void;
}

/** Those who wait for a condition, each up to a limit. */
export class Waiters {
  readonly #all = new Set<Waiter>();
  #timer: NodeJS.Timeout | undefined;

  /** `then` is called at once if the condition holds already. */
  when(isDone: () => boolean, limitMs: number, then: () => void): void {
    if (isDone()) return void then();
    const limit = setTimeout(() => waiter.end(), limitMs);
    const end = (): void => {
      if (!this.#all.delete(waiter)) return;
      clearTimeout(limit);
      then();
    };
    const waiter = { isDone, end };
    this.#all.add(waiter);
    this.#timer ??= setInterval(() => this.look(), LOOK_EVERY_MS).unref();
  }

  look(): void {
    for (const waiter of [...this.#all]) if (waiter.isDone()) waiter.end();
    if (this.#all.size > 0) return;
    clearInterval(this.#timer);
    this.#timer = undefined;
  }

  endAll(): void {
    for (const waiter of [...this.#all]) waiter.end();
    this.look();
  }
}
