interface Job {
  controller: AbortController;
  done: Promise<void>;
  waiting: number;
}

/** Runs one job per key however many ask for it, and cancels it only when all of them have left. */
export class SharedWork {
  readonly #jobs = new Map<string, Job>();

  /** Rejects with the signal's reason if it fires. The last to leave first waits for the job to clean up. */
  async join(key: string, signal: AbortSignal, work: (signal: AbortSignal) => Promise<void>): Promise<void> {
    signal.throwIfAborted();
    const job = this.#jobs.get(key) ?? this.#start(key, work);
    job.waiting++;
    try {
      await unlessAborted(job.done, signal);
    } finally {
      if (--job.waiting === 0) {
        this.#forget(key, job);
        job.controller.abort();
        await job.done.catch(() => undefined);
      }
    }
  }

  #start(key: string, work: (signal: AbortSignal) => Promise<void>): Job {
    const controller = new AbortController();
    const job: Job = { controller, waiting: 0, done: work(controller.signal).finally(() => this.#forget(key, job)) };
    this.#jobs.set(key, job);
    return job;
  }

  #forget(key: string, job: Job): void {
    if (this.#jobs.get(key) === job) this.#jobs.delete(key);
  }
}

export function unlessAborted(promise: Promise<void>, signal: AbortSignal): Promise<void> {
  return new Promise((resolve, reject) => {
    const leave = (): void => reject(signal.reason);
    if (signal.aborted) leave();
    signal.addEventListener('abort', leave);
    void promise.then(resolve, reject).finally(() => signal.removeEventListener('abort', leave));
  });
}
