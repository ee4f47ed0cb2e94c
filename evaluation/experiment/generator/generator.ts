import { on, once, setMaxListeners } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { availableParallelism } from 'node:os';
import { MessageChannel, type Worker } from 'node:worker_threads';
import { z } from 'zod';
import { NameServer } from '../../../dns-lb/name-server.ts';
import { EdgetideError, messageOf } from '../../../lib/model/errors.ts';
import { numberBetween, wholeNumber } from '../../../lib/model/fields.ts';
import { DAY_MS } from '../../../lib/model/units.ts';
import { validate } from '../../../lib/model/validate.ts';
import { programPath } from '../../../lib/support/paths.ts';
import { startThread } from '../../../lib/support/threads.ts';
import { batchArrivals, checkArrivalCount } from '../load.ts';
import type { Destination, VisitOptions } from '../visit.ts';
import { bottleneckWarning, type ClientRecord, type ThreadResult } from './bottleneck.ts';
import type { ThreadLoad } from './worker.ts';

export interface GeneratorLoad extends VisitOptions {
  /** In milliseconds after `startAt`. */
  arrivals: number[];
  /** In Unix milliseconds; by default, at once. */
  startAt?: number;
}

interface PlayResult {
  /** In order of arrival. */
  requests: ClientRecord[];
  /** Why the figures describe the generator and not the service, and what to do. */
  warning?: string;
}

/** One core is left for whatever drives the generator. */
const DEFAULT_THREADS = Math.min(Math.max(availableParallelism() - 1, 1), 8);
const WARM_UP_CLIENTS_PER_THREAD = 30;
const ADDRESS = '127.0.0.1';

const optionsSchema = z.object({ threads: wholeNumber(1, 64) });
const loadSchema = z.object({
  arrivals: z.array(numberBetween(0, 365 * DAY_MS)),
  startAt: z.number('must be a time in Unix milliseconds').optional(),
  range: wholeNumber(1, 1e12).optional(),
  timeoutMs: numberBetween(1, DAY_MS),
});

/** Open-loop load: clients arrive when they are due, however the service copes. */
export class Generator {
  readonly #threads: Worker[];
  readonly #failed = new AbortController();
  readonly #playing = new Set<Promise<unknown>>();
  readonly #closing = new AbortController();
  /** The turn carries over between loads, so that small ones which overlap do not all land on the first thread. */
  #nextThread = 0;

  private constructor(threads: number) {
    const program = programPath('evaluation/experiment/generator/worker');
    this.#threads = Array.from({ length: threads }, () => startThread(program));
    for (const thread of this.#threads) thread.on('error', (error) => this.#failed.abort(error));
  }

  /** Resolves once every thread has run some clients, so that the first real ones do not pay for compiling. */
  static async start({ threads = DEFAULT_THREADS }: { threads?: number } = {}): Promise<Generator> {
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

  /** Loads may overlap. After an abort or `close`, this resolves with the clients that had finished. */
  async play(load: GeneratorLoad, signal: AbortSignal): Promise<PlayResult> {
    if (this.#closing.signal.aborted) {
      throw new EdgetideError('conflict', 'The load generator is closed.', 'Start another.');
    }
    checkArrivalCount(load.arrivals.length);
    validate(loadSchema, load, { name: 'The load', remedy: 'Correct that and play it again.' });
    if (signal.aborted) return { requests: [] };

    const shares = this.#threads.map((): number[] => []);
    const { destination, range, timeoutMs, arrivals, startAt = Date.now() } = load;
    for (const arrival of arrivals.toSorted((a, b) => a - b)) shares[this.#nextThread++ % shares.length]?.push(arrival);
    const start = {
      unixMs: startAt,
      hrtime: process.hrtime.bigint() + BigInt(Math.round((startAt - Date.now()) * 1e6)),
    };
    // If one thread fails, the others must not play on.
    const stop = AbortSignal.any([signal, this.#closing.signal, this.#failed.signal]);
    setMaxListeners(0, stop, this.#failed.signal);
    const playing = Promise.all(
      shares.map((arrivals, index) => this.#playIn(index, { destination, range, timeoutMs, arrivals, start }, stop)),
    );
    this.#playing.add(playing);
    const results = (await playing.finally(() => this.#playing.delete(playing))).flat();

    const requests = results.flatMap((result) => result.requests).sort((a, b) => a.time - b.time);
    const overloaded = results.reduce((sum, result) => sum + result.overloaded, 0);
    const warning = bottleneckWarning({ requests, overloaded });
    return { requests, ...(warning && { warning }) };
  }

  async close(): Promise<void> {
    this.#closing.abort();
    await Promise.allSettled(this.#playing);
    await Promise.all(this.#threads.map((thread) => thread.terminate()));
  }

  async #playIn(thread: number, load: Omit<ThreadLoad, 'port'>, stop: AbortSignal): Promise<ThreadResult[]> {
    const { port1: own, port2: port } = new MessageChannel();
    const results: ThreadResult[] = [];
    const onStop = (): void => own.postMessage('stop');
    stop.addEventListener('abort', onStop);
    try {
      const messages = on(own, 'message', { signal: this.#failed.signal });
      this.#threads[thread]?.postMessage({ ...load, port }, [port]);
      for await (const [result] of messages) {
        if (result === null) break;
        results.push(result);
      }
      return results;
    } catch (error) {
      const problem = `A thread of the load generator failed: ${messageOf(this.#failed.signal.reason ?? error)}.`;
      throw new EdgetideError('unavailable', problem, 'Run it again with less load.');
    } finally {
      stop.removeEventListener('abort', onStop);
      own.close();
    }
  }
}

/** Runs a name server and a web server on loopback, so that warming up adds nothing to a real service's demand. */
async function withWarmUpTarget(use: (destination: Destination) => Promise<unknown>): Promise<void> {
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
