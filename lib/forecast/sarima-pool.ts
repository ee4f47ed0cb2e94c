import { extname } from 'node:path';
import type { Worker } from 'node:worker_threads';
import { messageOf } from '../model/errors.ts';
import { startThread } from '../support/threads.ts';
import type { SarimaOrder } from './sarima-order.ts';

export type FitRequest = { samples: number[]; order: SarimaOrder; steps: number };

export type FitResult = { values: number[] } | { failure: string };

export interface Fitter {
  /** Never rejects. */
  fit(request: FitRequest): Promise<FitResult>;
}

interface FitterOptions {
  workerFile: URL;
  /** The limit for one fit, and separately for its wait in the queue. */
  timeLimitMs: number;
  maxPending: number;
}

export const FITTER_DEFAULTS: FitterOptions = {
  // The worker is .ts in a checkout and .js once built.
  workerFile: new URL(`./sarima-worker${extname(new URL(import.meta.url).pathname)}`, import.meta.url),
  timeLimitMs: 10_000,
  maxPending: 256,
};

const BUSY: FitResult = { failure: 'too many fits are waiting' };

/** Runs fits one at a time in a thread, which starts with the first fit and is replaced after a fault. */
export function createFitter({ workerFile, timeLimitMs, maxPending }: FitterOptions): Fitter {
  let worker: Worker | undefined;
  let answer: ((result: FitResult) => void) | undefined;
  let queue: Promise<unknown> = Promise.resolve();
  let pending = 0;

  function discard(faulty: Worker, failure: string): void {
    if (worker !== faulty) return;
    worker = undefined;
    void faulty.terminate();
    answer?.({ failure });
  }

  function startWorker(): Worker {
    const started = startThread(workerFile);
    started.on('message', (result: FitResult) => worker === started && answer?.(result));
    started.on('error', (error) => discard(started, `the fit crashed: ${messageOf(error)}`));
    started.on('exit', () => discard(started, 'the fit crashed'));
    // Only the timer of a running fit holds the process open.
    started.unref();
    return started;
  }

  function run(request: FitRequest): Promise<FitResult> {
    return new Promise((resolve) => {
      worker ??= startWorker();
      worker.postMessage(request);
      const timer = setTimeout(discard, timeLimitMs, worker, 'the fit timed out');
      answer = (result: FitResult): void => {
        clearTimeout(timer);
        answer = undefined;
        resolve(result);
      };
    });
  }

  return {
    async fit(request: FitRequest): Promise<FitResult> {
      if (pending >= maxPending) return BUSY;
      pending++;
      const expiry = performance.now() + timeLimitMs;
      const result = queue
        .then(() => (performance.now() > expiry ? BUSY : run(request)))
        .catch((error: unknown): FitResult => ({ failure: `the fit could not start: ${messageOf(error)}` }))
        .finally(() => pending--);
      queue = result;
      return result;
    },
  };
}

export const sharedFitter: Fitter = createFitter(FITTER_DEFAULTS);
