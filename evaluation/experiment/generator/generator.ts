import { setMaxListeners } from 'node:events';
import { availableParallelism } from 'node:os';
import { z } from 'zod';
import { EdgetideError } from '../../../lib/model/errors.ts';
import { numberBetween, wholeNumber } from '../../../lib/model/fields.ts';
import { validate } from '../../../lib/model/validate.ts';
import type { Errand } from '../visit.ts';
import { batchArrivals, checkArrivalCount } from './arrivals.ts';
import { bottleneckWarning } from './bottleneck.ts';
import { withPracticeTarget } from './practice-target.ts';
import { type Request, steadyNow } from './protocol.ts';
import { Thread } from './thread.ts';

export type { Request } from './protocol.ts';

export interface Load extends Errand {
  /** In milliseconds after `startAt`. */
  arrivals: number[];
  /** In Unix milliseconds; by default, at once. */
  startAt?: number;
}

export interface Played {
  /** In order of arrival. */
  requests: Request[];
  /** Why the figures describe the generator and not the service, and what to do. */
  warning?: string;
}

const MOST_DEFAULT_THREADS = 8;
const PRACTICE_CLIENTS_PER_THREAD = 30;
const DAY_MS = 86_400_000;

const optionsSchema = z.object({ threads: wholeNumber(1, 64) });
const loadSchema = z.object({
  arrivals: z.array(numberBetween(0, 365 * DAY_MS)),
  startAt: z.number('must be a time in Unix milliseconds').optional(),
  range: wholeNumber(1, 1e12).optional(),
  timeoutMs: numberBetween(1, DAY_MS),
});

/** Open-loop load: clients arrive when they are due, however the service copes. */
export class Generator {
  readonly #threads: Thread[];
  readonly #playing = new Set<Promise<unknown>>();
  readonly #closing = new AbortController();
  /** Where dealing goes on, so that small plays which overlap do not all land on the first thread. */
  #dealt = 0;

  private constructor(threads: number) {
    this.#threads = Array.from({ length: threads }, () => new Thread());
  }

  /** Resolves once every thread has run some clients, so that the first real ones do not pay for compiling. */
  static async start({ threads = defaultThreads() }: { threads?: number } = {}): Promise<Generator> {
    validate(optionsSchema, { threads }, { name: 'The load generator', remedy: 'Correct that, or leave it out.' });
    const generator = new Generator(threads);
    const arrivals = batchArrivals(threads * PRACTICE_CLIENTS_PER_THREAD, 0);
    try {
      await withPracticeTarget((destination) =>
        generator.play({ destination, arrivals, timeoutMs: 10_000 }, new AbortController().signal),
      );
    } catch (error) {
      await generator.close();
      throw error;
    }
    return generator;
  }

  /** Plays may overlap. On abort or `close`, it resolves with the clients that had finished. */
  async play(load: Load, signal: AbortSignal): Promise<Played> {
    if (this.#closing.signal.aborted) {
      throw new EdgetideError('conflict', 'The load generator is closed.', 'Start another.');
    }
    checkArrivalCount(load.arrivals.length);
    validate(loadSchema, load, { name: 'The load', remedy: 'Correct that and play it again.' });
    if (signal.aborted) return { requests: [] };

    const hands = this.#deal(load.arrivals);
    const { destination, range, timeoutMs, startAt = Date.now() } = load;
    const shared = { destination, range, timeoutMs, startAt, steadyStart: steadyNow() + startAt - Date.now() };
    const ended = new AbortController();
    const stop = AbortSignal.any([signal, this.#closing.signal, ended.signal]);
    setMaxListeners(0, stop);
    const playing = Promise.all(
      this.#threads.map((thread, i) => thread.play({ ...shared, arrivals: hands[i] ?? [] }, stop)),
    );
    this.#playing.add(playing);
    const outcomes = await playing.finally(() => {
      // If one thread has failed, the others must not play on.
      ended.abort();
      this.#playing.delete(playing);
    });

    const requests = outcomes.flatMap((outcome) => outcome.requests).sort((a, b) => a.time - b.time);
    const warning = bottleneckWarning({ requests, crowded: outcomes.reduce((sum, { crowded }) => sum + crowded, 0) });
    return { requests, ...(warning && { warning }) };
  }

  async close(): Promise<void> {
    this.#closing.abort();
    await Promise.allSettled(this.#playing);
    await Promise.all(this.#threads.map((thread) => thread.end()));
  }

  #deal(arrivals: number[]): number[][] {
    const hands = this.#threads.map((): number[] => []);
    for (const arrival of arrivals.toSorted((a, b) => a - b)) hands[this.#dealt++ % hands.length]?.push(arrival);
    return hands;
  }
}

/** One core is left for whatever drives the generator. */
function defaultThreads(): number {
  return Math.min(Math.max(availableParallelism() - 1, 1), MOST_DEFAULT_THREADS);
}
