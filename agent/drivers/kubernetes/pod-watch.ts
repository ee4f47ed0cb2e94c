// This takes the place of the Kubernetes client's informer, which stops at the first error.

import { EventEmitter, once } from 'node:events';
import type { V1Pod } from '@kubernetes/client-node';
import { messageOf } from '../../../lib/model/errors.ts';
import { backOffMs } from '../../../lib/support/back-off.ts';
import { pause } from '../../../lib/support/clock.ts';
import { type ApiServer, Refusal } from './api-server.ts';
import { PodCache } from './pod-cache.ts';

const RETRY_MS = { first: 100, longest: 2000 };
// Only its end shows that a quiet watch is alive, so the first after a failure is short.
const WATCH_SECONDS = { usual: 5, afterFailure: 1 };
// A watch from a version in the future, as after a cluster's restore, would wait without a word.
const LIST_EVERY_MS = 300_000;

/** Caches one agent's Pods by a single watch. While the API server is down, the cache stays as it was. */
export class PodWatch {
  readonly cache = new PodCache();
  /** Why the watch is out of touch with the API server. */
  problem: string | undefined;
  readonly #api: ApiServer;
  readonly #labelSelector: string;
  readonly #warn: (message: string) => void;
  readonly #changes = new EventEmitter().setMaxListeners(0);
  readonly #closed = new AbortController();
  /** The resource version to watch from, or undefined when the Pods must be listed again. */
  #version: string | undefined;
  #listedAt = 0;
  #failures = 0;

  constructor(api: ApiServer, labelSelector: string, warn: (message: string) => void) {
    this.#api = api;
    this.#labelSelector = labelSelector;
    this.#warn = warn;
  }

  /** Throws if the first list fails. `onChange` follows every change to the cache, or to `problem`. */
  async start(onChange: () => void): Promise<void> {
    await this.#list();
    this.#changes.on('change', onChange);
    void this.#follow();
  }

  /** Resolves to the first thing that `look` finds, which is asked at each change. */
  async until<Found>(look: () => Found | undefined, signal: AbortSignal): Promise<Found> {
    for (;;) {
      signal.throwIfAborted();
      const found = look();
      if (found !== undefined) return found;
      await once(this.#changes, 'change', { signal });
    }
  }

  /** Like `until`, but resolves to undefined after `ms`. */
  async within<Found>(ms: number, look: () => Found | undefined, stop?: AbortSignal): Promise<Found | undefined> {
    const late = new AbortController();
    const timer = setTimeout(() => late.abort(), ms);
    try {
      return await this.until(look, stop ? AbortSignal.any([stop, late.signal]) : late.signal);
    } catch (error) {
      if (late.signal.aborted) return undefined;
      throw error;
    } finally {
      clearTimeout(timer);
    }
  }

  close(): void {
    this.#closed.abort();
  }

  async #list(): Promise<void> {
    const asked = this.cache.mark();
    const labelSelector = this.#labelSelector;
    const { items, metadata } = await this.#api.core((api, namespace) =>
      api.listNamespacedPod({ namespace, labelSelector }),
    );
    this.cache.listed(items, asked);
    this.#listedAt = performance.now();
    // This does not clear `problem`, since it may be only the watch that is refused.
    this.#version = metadata?.resourceVersion;
    this.#changes.emit('change');
  }

  async #follow(): Promise<void> {
    const { signal } = this.#closed;
    const take = (type: string, pod: V1Pod): void => {
      if (type !== 'BOOKMARK') this.cache.seen(pod, type === 'DELETED');
      this.#heard(pod.metadata?.resourceVersion);
    };
    while (!signal.aborted) {
      const began = performance.now();
      try {
        if (this.#version === undefined || began - this.#listedAt > LIST_EVERY_MS) await this.#list();
        const timeoutSeconds = WATCH_SECONDS[this.problem ? 'afterFailure' : 'usual'];
        const from = { labelSelector: this.#labelSelector, resourceVersion: this.#version ?? '', timeoutSeconds };
        await this.#api.watchPods(from, take, signal);
        this.#heard(this.#version);
      } catch (error) {
        if (!signal.aborted) this.#failed(error);
      }
      const waitMs = backOffMs(this.#failures + 1, RETRY_MS.first, RETRY_MS.longest) - (performance.now() - began);
      if (waitMs > 0) await pause(waitMs, signal);
    }
  }

  #heard(version: string | undefined): void {
    this.#version = version;
    if (this.#failures > 0) this.#warn('The agent follows its Pods again.');
    this.#failures = 0;
    this.problem = undefined;
    this.#changes.emit('change');
  }

  #failed(error: unknown): void {
    if (error instanceof Refusal) this.#version = undefined;
    if (error instanceof Refusal && error.statusCode === 410) {
      this.#warn('The watch’s resource version has expired, so the agent lists its Pods again.');
      return;
    }
    this.problem = messageOf(error);
    if (this.#failures++ === 0) {
      this.#warn(`The agent cannot follow its Pods, and goes by their probes meanwhile. ${this.problem}`);
    }
    this.#changes.emit('change');
  }
}
