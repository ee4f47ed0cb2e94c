import { once, setMaxListeners } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { availableParallelism } from 'node:os';
import { z } from 'zod';
import { NameServer } from '../../../dns-lb/name-server.ts';
import { EdgetideError, messageOf } from '../../../lib/model/errors.ts';
import { numberBetween, wholeNumber } from '../../../lib/model/fields.ts';
import { validate } from '../../../lib/model/validate.ts';
import { programPath } from '../../../lib/support/paths.ts';
import { startThread } from '../../../lib/support/threads.ts';
import { batchArrivals, checkArrivalCount } from '../load.ts';
import type { Destination, VisitOptions } from '../visit.ts';
import {
  bottleneckWarning,
  type ClientRecord,
  monotonicNow,
  type ThreadLoad,
  type ThreadResult,
  type WorkerReply,
  type WorkerRequest,
} from './results.ts';

/** One of the generator's worker threads. */
export class Thread {
  readonly #worker = startThread(programPath('evaluation/experiment/generator/worker'));
  readonly #plays = new Map<number, PromiseWithResolvers<ThreadResult> & ThreadResult>();
  #count = 0;
  #failure: EdgetideError | undefined;

  constructor() {
    this.#worker.on('message', ({ play, requests, overloaded, isLast }: WorkerReply) => {
      const open = this.#plays.get(play);
      if (!open) return;
      open.requests.push(...requests);
      open.overloaded += overloaded;
      if (isLast) open.resolve({ requests: open.requests, overloaded: open.overloaded });
    });
    this.#worker.on('error', (error) => {
      const problem = `A thread of the load generator failed: ${messageOf(error)}.`;
      this.#failure = new EdgetideError('unavailable', problem, 'Run it again with less load.');
      for (const { reject } of this.#plays.values()) reject(this.#failure);
    });
  }

  async play(load: ThreadLoad, signal: AbortSignal): Promise<ThreadResult> {
    if (this.#failure) throw this.#failure;
    const play = ++this.#count;
    const open = { ...Promise.withResolvers<ThreadResult>(), requests: [], overloaded: 0 };
    const stop = (): void => this.#worker.postMessage({ play } satisfies WorkerRequest);
    this.#plays.set(play, open);
    this.#worker.postMessage({ play, load } satisfies WorkerRequest);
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

const ADDRESS = '127.0.0.1';

/** A name server and a web server on loopback, so that warming up adds nothing to a real service's demand. */
export async function withWarmUpTarget(use: (destination: Destination) => Promise<unknown>): Promise<void> {
  const records = [{ name: 'web', address: ADDRESS, weight: 1, site: 'default' }];
  const settings = { zone: 'practice.test', address: ADDRESS, port: 0, ttl: 0 };
  const names = await NameServer.listen(settings, { serial: 1, names: ['web'], records });
  const body = Buffer.alloc(100_000);
  const web = createServer((_, response) => response.end(body));
  try {
    await once(web.listen(0, ADDRESS), 'listening');
    const { port } = web.address() as AddressInfo;
    await use({ nameServer: { address: ADDRESS, port: names.port }, name: 'web.practice.test', port, path: '/' });
  } finally {
    web.close();
    await names.close();
  }
}

export interface GeneratorLoad extends VisitOptions {
  /** In milliseconds after `startAt`. */
  arrivals: number[];
  /** In Unix milliseconds; by default, at once. */
  startAt?: number;
}

export interface PlayResult {
  /** In order of arrival. */
  requests: ClientRecord[];
  /** Why the figures describe the generator and not the service, and what to do. */
  warning?: string;
}

const MAX_DEFAULT_THREADS = 8;
const WARM_UP_CLIENTS_PER_THREAD = 30;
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
  #nextThread = 0;

  private constructor(threads: number) {
    this.#threads = Array.from({ length: threads }, () => new Thread());
  }

  /** Resolves once every thread has run some clients, so that the first real ones do not pay for compiling. */
  static async start({ threads = defaultThreads() }: { threads?: number } = {}): Promise<Generator> {
    validate(optionsSchema, { threads }, { name: 'The load generator', remedy: 'Correct that, or leave it out.' });
    const generator = new Generator(threads);
    const arrivals = batchArrivals(threads * WARM_UP_CLIENTS_PER_THREAD, 0);
    try {
      await withWarmUpTarget((destination) =>
        generator.play({ destination, arrivals, timeoutMs: 10_000 }, new AbortController().signal),
      );
    } catch (error) {
      await generator.close();
      throw error;
    }
    return generator;
  }

  /** Plays may overlap. On abort or `close`, it resolves with the clients that had finished. */
  async play(load: GeneratorLoad, signal: AbortSignal): Promise<PlayResult> {
    if (this.#closing.signal.aborted) {
      throw new EdgetideError('conflict', 'The load generator is closed.', 'Start another.');
    }
    checkArrivalCount(load.arrivals.length);
    validate(loadSchema, load, { name: 'The load', remedy: 'Correct that and play it again.' });
    if (signal.aborted) return { requests: [] };

    const shares = this.#distribute(load.arrivals);
    const { destination, range, timeoutMs, startAt = Date.now() } = load;
    const shared = { destination, range, timeoutMs, startAt, monotonicStart: monotonicNow() + startAt - Date.now() };
    const ended = new AbortController();
    const stop = AbortSignal.any([signal, this.#closing.signal, ended.signal]);
    setMaxListeners(0, stop);
    const playing = Promise.all(
      this.#threads.map((thread, i) => thread.play({ ...shared, arrivals: shares[i] ?? [] }, stop)),
    );
    this.#playing.add(playing);
    const results = await playing.finally(() => {
      // If one thread has failed, the others must not play on.
      ended.abort();
      this.#playing.delete(playing);
    });

    const requests = results.flatMap((result) => result.requests).sort((a, b) => a.time - b.time);
    const warning = bottleneckWarning({
      requests,
      overloaded: results.reduce((sum, { overloaded }) => sum + overloaded, 0),
    });
    return { requests, ...(warning && { warning }) };
  }

  async close(): Promise<void> {
    this.#closing.abort();
    await Promise.allSettled(this.#playing);
    await Promise.all(this.#threads.map((thread) => thread.end()));
  }

  #distribute(arrivals: number[]): number[][] {
    const shares = this.#threads.map((): number[] => []);
    for (const arrival of arrivals.toSorted((a, b) => a - b)) shares[this.#nextThread++ % shares.length]?.push(arrival);
    return shares;
  }
}

/** One core is left for whatever drives the generator. */
function defaultThreads(): number {
  return Math.min(Math.max(availableParallelism() - 1, 1), MAX_DEFAULT_THREADS);
}
