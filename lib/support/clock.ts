import { randomBytes, randomUUID } from 'node:crypto';

/** Stops a timer. Calling it again, or after the timer has fired, does nothing. */
export type Cancel = () => void;

/** All that the fleet and the agent know of time, so that a simulation can run them on virtual time. */
export interface Clock {
  /** Unix milliseconds. It can jump, so it dates things and never times them. */
  now(): number;
  /** Milliseconds since some moment in this process. It never goes back. */
  monotonic(): number;
  after(milliseconds: number, job: () => void): Cancel;
  every(milliseconds: number, job: () => void): Cancel;
  /** Runs the job once the I/O of this turn of the event loop has been handled. */
  soon(job: () => void): Cancel;
}

function timerOf(milliseconds: number, job: () => void, keepsAlive = true): Cancel {
  // A deadline may pass while its wait is worked out, and Node warns of a negative one.
  const timer = setTimeout(job, Math.max(milliseconds, 0));
  if (!keepsAlive) timer.unref();
  return () => clearTimeout(timer);
}

export const SYSTEM_CLOCK: Clock = {
  now: () => Date.now(),
  monotonic: () => performance.now(),
  after: timerOf,
  every(milliseconds, job): Cancel {
    const timer = setInterval(job, milliseconds);
    return () => clearInterval(timer);
  },
  soon(job): Cancel {
    const immediate = setImmediate(job);
    return () => clearImmediate(immediate);
  },
};

/** The system's clock, for upkeep: a wait on it does not keep the process alive. */
export const BACKGROUND_CLOCK: Clock = {
  ...SYSTEM_CLOCK,
  after: (milliseconds, job) => timerOf(milliseconds, job, false),
};

/** A clock whose timers all end with `stop`, so that no part has to keep and cancel its own. */
export class ScopedClock implements Clock {
  readonly #clock: Clock;
  readonly #pending = new Set<Cancel>();
  isStopped = false;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  now(): number {
    return this.#clock.now();
  }

  monotonic(): number {
    return this.#clock.monotonic();
  }

  after(milliseconds: number, job: () => void): Cancel {
    return this.#track((run) => this.#clock.after(milliseconds, run), job, false);
  }

  every(milliseconds: number, job: () => void): Cancel {
    return this.#track((run) => this.#clock.every(milliseconds, run), job, true);
  }

  soon(job: () => void): Cancel {
    return this.#track((run) => this.#clock.soon(run), job, false);
  }

  /** Cancels every timer. One that is set later never fires. */
  stop(): void {
    this.isStopped = true;
    for (const cancel of this.#pending) cancel();
  }

  #track(start: (run: () => void) => Cancel, job: () => void, repeats: boolean): Cancel {
    if (this.isStopped) return () => undefined;
    const cancelTimer = start(() => {
      if (!repeats) this.#pending.delete(cancel);
      job();
    });
    const cancel = (): void => {
      this.#pending.delete(cancel);
      cancelTimer();
    };
    this.#pending.add(cancel);
    return cancel;
  }
}

/** Resolves after the time, or as soon as the signal aborts. It never rejects. */
export function pause(milliseconds: number, signal?: AbortSignal, clock: Clock = SYSTEM_CLOCK): Promise<void> {
  return new Promise((resolve) => {
    if (signal?.aborted) return resolve();
    const end = (): void => {
      cancel();
      signal?.removeEventListener('abort', end);
      resolve();
    };
    const cancel = clock.after(milliseconds, end);
    signal?.addEventListener('abort', end);
  });
}

/** Like `pause`, but throws the signal's reason if it aborts. */
export async function sleep(milliseconds: number, signal: AbortSignal, clock: Clock = SYSTEM_CLOCK): Promise<void> {
  await pause(milliseconds, signal, clock);
  signal.throwIfAborted();
}

/** Resolves to what `work` does, or to undefined if that takes longer. The work itself goes on. */
export function within<T>(milliseconds: number, work: Promise<T>, clock: Clock = SYSTEM_CLOCK): Promise<T | undefined> {
  return new Promise((resolve, reject) => {
    const cancel = clock.after(milliseconds, () => resolve(undefined));
    work.then(resolve, reject).finally(cancel);
  });
}

/** Returns a function that has `job` done at the end of this turn of the event loop, however often it is called. */
export function onceATurn(job: () => void, clock: Clock = SYSTEM_CLOCK): (() => void) & { cancel: Cancel } {
  let pending: Cancel | undefined;
  const ask = (): void => {
    pending ??= clock.soon(() => {
      pending = undefined;
      job();
    });
  };
  return Object.assign(ask, { cancel: (): void => pending?.() });
}

/** The source of names that must not repeat. A simulation draws them from its seed. */
export interface Ids {
  hex(bytes: number): string;
  uuid(): string;
}

export const RANDOM_IDS: Ids = { hex: (bytes) => randomBytes(bytes).toString('hex'), uuid: () => randomUUID() };
