/** Does a job now and then, and sooner on request, but never twice at once. The job must not throw. */
export class Repeater {
  readonly #job: () => Promise<void>;
  readonly #pauseMs: () => number;
  #running: Promise<void> = Promise.resolve();
  #waiting: Promise<void> | undefined;
  #timer: NodeJS.Timeout | undefined;
  #stopped = false;

  constructor(job: () => Promise<void>, pauseMs: () => number) {
    this.#job = job;
    this.#pauseMs = pauseMs;
  }

  /** Resolves after a run that began after this call. Those who ask together share one. The first call starts it. */
  runSoon(): Promise<void> {
    if (this.#stopped) return this.#running;
    this.#waiting ??= this.#running.then(async () => {
      this.#waiting = undefined;
      clearTimeout(this.#timer);
      await this.#job();
      if (!this.#stopped) this.#timer = setTimeout(() => this.runSoon(), this.#pauseMs()).unref();
    });
    this.#running = this.#waiting;
    return this.#running;
  }

  /** Does the job one last time. */
  stop(): Promise<void> {
    const last = this.runSoon();
    this.#stopped = true;
    return last;
  }
}
