import { Worker } from 'node:worker_threads';
import { EdgetideError, messageOf } from '../../../lib/model/errors.ts';
import { programPath } from '../../../lib/support/paths.ts';
import type { Order, Outcome, Report, Share } from './protocol.ts';

/** One of the generator's worker threads. */
export class Thread {
  // The parent's flags, such as --input-type, may not suit a worker.
  readonly #worker = new Worker(programPath('evaluation/experiment/generator/worker'), { execArgv: [] });
  readonly #plays = new Map<number, PromiseWithResolvers<Outcome> & Outcome>();
  #count = 0;
  #failure: EdgetideError | undefined;

  constructor() {
    this.#worker.on('message', ({ play, requests, crowded, isLast }: Report) => {
      const open = this.#plays.get(play);
      if (!open) return;
      open.requests.push(...requests);
      open.crowded += crowded;
      if (isLast) open.resolve({ requests: open.requests, crowded: open.crowded });
    });
    this.#worker.on('error', (error) => {
      const problem = `A thread of the load generator failed: ${messageOf(error)}.`;
      this.#failure = new EdgetideError('unavailable', problem, 'Run it again with less load.');
      for (const { reject } of this.#plays.values()) reject(this.#failure);
    });
  }

  async play(share: Share, signal: AbortSignal): Promise<Outcome> {
    if (this.#failure) throw this.#failure;
    const play = ++this.#count;
    const open = { ...Promise.withResolvers<Outcome>(), requests: [], crowded: 0 };
    const stop = (): void => this.#worker.postMessage({ play } satisfies Order);
    this.#plays.set(play, open);
    this.#worker.postMessage({ play, share } satisfies Order);
    signal.addEventListener('abort', stop);
    try {
      return await open.promise;
    } finally {
      signal.removeEventListener('abort', stop);
      this.#plays.delete(play);
    }
  }

  async end(): Promise<void> {
    await this.#worker.terminate();
  }
}
