import type { JsonTable } from '../../support/json-table.ts';

/** One kind of thing in the catalogue, by key. */
export interface Shelf<Value> {
  readonly all: ReadonlyMap<string, Value>;
  put(key: string, value: Value): Promise<void>;
  delete(key: string): Promise<void>;
  /** Stores all of them or none. */
  putAll(entries: ReadonlyMap<string, Value>): Promise<void>;
}

export type Transact = <Result>(work: () => Result) => Result;

export class SqliteShelf<Value> implements Shelf<Value> {
  readonly all: Map<string, Value>;
  readonly #table: JsonTable<Value>;
  readonly #write: Transact;

  constructor(table: JsonTable<Value>, write: Transact) {
    this.#table = table;
    this.#write = write;
    this.all = table.all();
  }

  async put(key: string, value: Value): Promise<void> {
    this.#write(() => this.#table.set(key, value));
    this.all.set(key, value);
  }

  async putAll(entries: ReadonlyMap<string, Value>): Promise<void> {
    this.#write(() => {
      for (const [key, value] of entries) this.#table.set(key, value);
    });
    for (const [key, value] of entries) this.all.set(key, value);
  }

  async delete(key: string): Promise<void> {
    this.#write(() => this.#table.delete(key));
    this.all.delete(key);
  }
}
