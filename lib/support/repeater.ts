import { BACKGROUND_CLOCK, type Cancel, type Clock } from './clock.ts';

/** Runs a job at intervals, and sooner on request, but never twice at once. The job must not throw. */
export class Repeater {
  readonly #job: () => Promise<void>;
  readonly #pauseMs: () => number;
  readonly #clock: Clock;
  #running: Promise<void> = Promise.resolve();
  #waiting: Promise<void> | undefined;
  #cancelTimer: Cancel | undefined;
  #stopped = false;

  constructor(job: () => Promise<void>, pauseMs: () => number, clock: Clock = BACKGROUND_CLOCK) {
    this.#job = job;
    this.#pauseMs = pauseMs;
    this.#clock = clock;
  }

  /** Resolves after a run that began after this call. Concurrent callers share one. The first call starts the timer. */
  runSoon(): Promise<void> {
    if (this.#stopped) return this.#running;
    this.#waiting ??= this.#running.then(async () => {
      this.#waiting = undefined;
      this.#cancelTimer?.();
      await this.#job();
      if (!this.#stopped) this.#cancelTimer = this.#clock.after(this.#pauseMs(), () => void this.runSoon());
    });
    this.#running = this.#waiting;
    return this.#running;
  }

  /** Runs the job one last time. */
  stop(): Promise<void> {
    const last = this.runSoon();
    this.#stopped = true;
    return last;
  }
}
