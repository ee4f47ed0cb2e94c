import type { Store, UnitSample } from '../../state/index.ts';
import type { Etcd } from '../etcd/client.ts';
import { MOST_OPERATIONS } from '../etcd/client.ts';
import { expired, factsOf, fold, type Page, pagesOf } from './demand-pages.ts';
import { type DemandReader, markCopied } from './demand-reader.ts';
import { DEMAND } from './layout.ts';
import type { Writer } from './writer.ts';

const TICKS_TO_FOLD = 120;
const MOST_UNSENT = 200;

/** Puts one term's demand in etcd, and keeps all that is there within bounds. */
export class DemandWriter {
  readonly #writer: Writer;
  readonly #store: Store;
  #counted: UnitSample[] = [];
  #unsent: Page[] = [];

  constructor(writer: Writer, store: Store) {
    this.#writer = writer;
    this.#store = store;
  }

  add(sample: UnitSample): void {
    this.#counted.push(sample);
  }

  /** What fails goes with the next interval's. */
  async flush(): Promise<void> {
    this.#unsent = [...this.#unsent, ...pagesOf('tick', this.#counted, this.#writer.ids)].slice(-MOST_UNSENT);
    this.#counted = [];
    await this.#writer.enqueue(async () => {
      for (const page of this.#unsent) {
        await this.#writer.commit([{ put: page.key, value: page.value }]);
        this.#unsent = this.#unsent.filter((other) => other !== page);
        markCopied(this.#store, page.key);
      }
    });
  }

  /** For samples that the store has, or is about to have. */
  async put(pages: Iterable<Page>): Promise<void> {
    for (const { key, value } of pages) {
      await this.#writer.send([{ put: key, value }]);
      markCopied(this.#store, key);
    }
  }

  /**
   * Drops what is from before `since`, which is asked once the store has every page. An interval's page names every
   * series, so those are folded into fewer.
   */
  async tidy(client: Etcd, reader: DemandReader, since: () => number): Promise<void> {
    await this.flush();
    const keys = await reader.list();
    await reader.copy();
    await this.#delete(expired(keys, since()), reader);
    if (keys.filter((key) => factsOf(key).kind === 'tick').length < TICKS_TO_FOLD) return;
    const { entries: ticks } = await client.range(`${DEMAND}tick/`);
    await this.put(await fold(ticks, this.#writer));
    await this.#delete(
      ticks.map(({ key }) => key),
      reader,
    );
  }

  async #delete(keys: readonly string[], reader: DemandReader): Promise<void> {
    const most = MOST_OPERATIONS - 1;
    for (let start = 0; start < keys.length; start += most) {
      const batch = keys.slice(start, start + most);
      await this.#writer.send(batch.map((key) => ({ delete: key })));
      for (const key of batch) reader.gone(key);
    }
  }
}
