import { parseTopic, topicOf } from '../../../lib/model/events.ts';
import type { State } from '../../state/index.ts';
import { ROWS_PER_BATCH, type Store, type UnitSample } from '../../state/index.ts';
import type { KeyChange } from '../etcd/client.ts';
import { type Etcd, MOST_OPERATIONS } from '../etcd/client.ts';
import type { Page } from './demand-pages.ts';
import { expired, fold, newestFirst, nextTurn, pagesOf, parsePageKey, samplesIn } from './demand-pages.ts';
import { DEMAND } from './layout.ts';
import type { GuardedWriter } from './writer.ts';

const TICKS_TO_FOLD = 120;
const MOST_UNSENT = 200;

/** Notes in the store that it has a page's samples. */
export function markCopied(store: Store, key: string): void {
  store.record(() => store.replica.set(key, true));
}

/** Copies from etcd the pages of demand that the store lacks. The newest come first, and nothing else waits for them. */
export class DemandReader {
  isClosed = false;
  readonly #client: Etcd;
  readonly #store: Store;
  readonly #state: State | undefined;
  /** A stack. A page that a watch brought has its value. */
  #wanted: { key: string; value?: string }[] = [];
  /** The topics whose predictors must train again. */
  readonly #outdated = new Set<string>();
  #copying: Promise<void> | undefined;

  /** There is no `state` while the fleet is stopped. */
  constructor(client: Etcd, store: Store, state?: State) {
    this.#client = client;
    this.#store = store;
    this.#state = state;
  }

  /** Finds the pages that the store lacks, and returns the keys of all pages in etcd. */
  async list(signal?: AbortSignal): Promise<string[]> {
    const copied = [...this.#store.replica.all().keys()].filter((key) => key.startsWith(DEMAND));
    const keys = await this.#client.keys(DEMAND, { signal });
    if (this.isClosed) return [];
    const [there, here] = [new Set(keys), new Set(copied)];
    for (const key of copied) if (!there.has(key)) this.forget(key);
    const lacking = newestFirst(keys.filter((key) => !here.has(key)));
    this.#wanted = lacking.reverse().map((key) => ({ key }));
    return keys;
  }

  /** Copies the pages among the changes that a watch brought. */
  adopt(changes: readonly KeyChange[]): Promise<void> {
    for (const { key, value, deleted } of changes.filter(({ key }) => key.startsWith(DEMAND))) {
      if (deleted) this.forget(key);
      else this.#wanted.push({ key, value });
    }
    return this.copy();
  }

  /** For a page that etcd no longer has. Its samples stay for as long as the store's retention says. */
  forget(key: string): void {
    this.#store.record(() => this.#store.replica.delete(key));
  }

  /** Resolves when no page is wanted. After a failure, `list` finds again what is left. */
  copy(): Promise<void> {
    this.#copying ??= nextTurn(this.#state?.clock).then(() => this.#copyWanted());
    return this.#copying;
  }

  async #copyWanted(): Promise<void> {
    try {
      for (let page = this.#wanted.pop(); page && !this.isClosed; page = this.#wanted.pop()) {
        if (this.#store.replica.get(page.key)) continue;
        const value = page.value ?? (await this.#client.get(page.key))?.value;
        if (value !== undefined) await this.#copyPage({ key: page.key, value });
      }
    } finally {
      this.#copying = undefined;
      if (!this.isClosed) this.#retrain();
    }
  }

  async #copyPage(page: Page): Promise<void> {
    const store = this.#store;
    const samples = samplesIn(page);
    for (let start = 0; start < samples.length && !this.isClosed; start += ROWS_PER_BATCH) {
      store.record(() => {
        for (const sample of samples.slice(start, start + ROWS_PER_BATCH)) store.history.addSample(sample, sample.cpu);
      });
      await nextTurn(this.#state?.clock);
    }
    if (this.isClosed) return;
    markCopied(store, page.key);
    // A leader's predictors may have trained already, without this page.
    if (parsePageKey(page.key).kind !== 'seed' && !this.#state?.leadership.leads) return;
    for (const sample of samples) this.#outdated.add(topicOf(sample));
  }

  #retrain(): void {
    for (const topic of this.#outdated) {
      this.#store.record(() => this.#store.history.forgetPredictorStates(topic));
      this.#state?.historyChanged(parseTopic(topic));
    }
    this.#outdated.clear();
  }
}

/** Puts one term's demand in etcd, and keeps the demand there within bounds. */
export class DemandWriter {
  readonly #writer: GuardedWriter;
  readonly #reader: DemandReader;
  readonly #counted: UnitSample[] = [];
  #unsent: Page[] = [];

  constructor(writer: GuardedWriter, reader: DemandReader) {
    this.#writer = writer;
    this.#reader = reader;
  }

  add(sample: UnitSample): void {
    this.#counted.push(sample);
  }

  /** Pages that fail are sent with the next interval's. */
  async flush(): Promise<void> {
    const { ids } = this.#writer.state;
    this.#unsent = [...this.#unsent, ...pagesOf('tick', this.#counted.splice(0), ids)].slice(-MOST_UNSENT);
    await this.#writer.enqueue(async () => {
      for (const page of this.#unsent) {
        await this.#commit(page);
        this.#unsent = this.#unsent.filter((other) => other !== page);
      }
    });
  }

  /** For samples that the store has, or is about to have. */
  async put(pages: Iterable<Page>): Promise<void> {
    for (const page of pages) await this.#writer.enqueue(() => this.#commit(page));
  }

  /** Deletes the pages from before `since`, which is called once the store has them all, and folds intervals' pages. */
  async tidy(since: () => number): Promise<void> {
    await this.flush();
    const keys = await this.#reader.list();
    await this.#reader.copy();
    await this.#delete(expired(keys, since()));
    if (keys.filter((key) => parsePageKey(key).kind === 'tick').length < TICKS_TO_FOLD) return;
    const { entries: ticks } = await this.#writer.client.range(`${DEMAND}tick/`);
    await this.put(await fold(ticks, this.#writer.state));
    await this.#delete(ticks.map(({ key }) => key));
  }

  async #commit({ key, value }: Page): Promise<void> {
    await this.#writer.commit([{ put: key, value }]);
    markCopied(this.#writer.state.store, key);
  }

  async #delete(keys: string[]): Promise<void> {
    while (keys.length > 0) {
      // The writer adds one operation of its own.
      const batch = keys.splice(0, MOST_OPERATIONS - 1);
      await this.#writer.send(batch.map((key) => ({ delete: key })));
      for (const key of batch) this.#reader.forget(key);
    }
  }
}
