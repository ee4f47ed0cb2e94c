import type { ServiceSite } from '../../../lib/model/events.ts';
import { parseTopic, topicOf } from '../../../lib/model/events.ts';
import type { Clock } from '../../../lib/support/clock.ts';
import type { Store } from '../../state/index.ts';
import { ROWS_PER_BATCH } from '../../state/index.ts';
import type { Etcd } from '../etcd/client.ts';
import { factsOf, newestFirst, nextTurn, type Page, samplesIn } from './demand-pages.ts';
import { DEMAND } from './layout.ts';

/** Notes in the store that it has a page's samples. */
export function markCopied(store: Store, key: string): void {
  store.record(() => store.replica.set(key, true));
}

export interface DemandListener {
  /** Whether predictors here may have trained already, on less than all. */
  isPredicting(): boolean;
  onRetrain(subject: ServiceSite): void;
}

/** Copies the pages of demand that the store lacks. The newest come first, and nothing else waits for them. */
export class DemandReader {
  readonly #client: Etcd;
  readonly #store: Store;
  readonly #clock: Clock;
  readonly #listener: DemandListener;
  /** The next is the last. A page that a watch brought has its value. */
  #wanted: { key: string; value?: string }[] = [];
  readonly #outdated = new Set<string>();
  #copying: Promise<void> | undefined;
  #isClosed = false;

  constructor(client: Etcd, store: Store, clock: Clock, listener: DemandListener) {
    this.#clock = clock;
    this.#client = client;
    this.#store = store;
    this.#listener = listener;
  }

  /** Returns the keys of all pages in etcd. */
  async list(signal?: AbortSignal): Promise<string[]> {
    const copied = [...this.#store.replica.all().keys()].filter((key) => key.startsWith(DEMAND));
    const keys = await this.#client.keys(DEMAND, { signal });
    if (this.#isClosed) return [];
    const [there, here] = [new Set(keys), new Set(copied)];
    for (const key of copied) if (!there.has(key)) this.gone(key);
    const lacking = newestFirst(keys.filter((key) => !here.has(key)));
    this.#wanted = lacking.reverse().map((key) => ({ key }));
    return keys;
  }

  offer(page: Page): void {
    this.#wanted.push(page);
  }

  /** Its samples stay for as long as the store's retention says. */
  gone(key: string): void {
    this.#store.record(() => this.#store.replica.delete(key));
  }

  /** Resolves when no page is wanted. After a failure, `list` finds again what is left. */
  copy(): Promise<void> {
    this.#copying ??= nextTurn(this.#clock).then(() => this.#copyWanted());
    return this.#copying;
  }

  close(): void {
    this.#isClosed = true;
  }

  async #copyWanted(): Promise<void> {
    try {
      for (let page = this.#wanted.pop(); page && !this.#isClosed; page = this.#wanted.pop()) {
        if (this.#store.replica.get(page.key)) continue;
        const value = page.value ?? (await this.#client.get(page.key))?.value;
        if (value !== undefined) await this.#take({ key: page.key, value });
      }
    } finally {
      this.#copying = undefined;
      if (!this.#isClosed) this.#retrain();
    }
  }

  async #take(page: Page): Promise<void> {
    const store = this.#store;
    const samples = samplesIn(page);
    for (let start = 0; start < samples.length && !this.#isClosed; start += ROWS_PER_BATCH) {
      store.record(() => {
        for (const sample of samples.slice(start, start + ROWS_PER_BATCH)) store.history.addSample(sample, sample.cpu);
      });
      await nextTurn(this.#clock);
    }
    if (this.#isClosed) return;
    markCopied(store, page.key);
    if (factsOf(page.key).kind !== 'seed' && !this.#listener.isPredicting()) return;
    for (const sample of samples) this.#outdated.add(topicOf(sample));
  }

  #retrain(): void {
    for (const topic of this.#outdated) {
      this.#store.record(() => this.#store.history.forgetPredictorStates(topic));
      this.#listener.onRetrain(parseTopic(topic));
    }
    this.#outdated.clear();
  }
}
