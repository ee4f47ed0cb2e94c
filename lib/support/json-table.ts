import type { DatabaseSync, StatementSync } from 'node:sqlite';

/** The SQL that creates the table behind a `JsonTable`. Released migrations use it, so it must never change. */
export function jsonTableSql(name: string): string {
  return `CREATE TABLE ${name} (key TEXT PRIMARY KEY, value TEXT NOT NULL) STRICT;`;
}

/** A stored map of JSON values, for state that is only ever read by key or as a whole. */
export class JsonTable<Value> {
  readonly #get: StatementSync;
  readonly #all: StatementSync;
  readonly #set: StatementSync;
  readonly #delete: StatementSync;

  constructor(database: DatabaseSync, name: string) {
    this.#get = database.prepare(`SELECT value FROM ${name} WHERE key = ?`);
    this.#all = database.prepare(`SELECT key, value FROM ${name} ORDER BY key`);
    this.#set = database.prepare(`INSERT OR REPLACE INTO ${name} VALUES (?, ?)`);
    this.#delete = database.prepare(`DELETE FROM ${name} WHERE key = ?`);
  }

  get(key: string): Value | undefined {
    const row = this.#get.get(key);
    return row && JSON.parse(String(row.value));
  }

  all(): Map<string, Value> {
    return new Map(this.#all.all().map((row) => [String(row.key), JSON.parse(String(row.value))]));
  }

  set(key: string, value: Value): void {
    this.#set.run(key, JSON.stringify(value));
  }

  /** Sets the key, or deletes it if there is no value. */
  put(key: string, value: Value | undefined): void {
    if (value === undefined) this.delete(key);
    else this.set(key, value);
  }

  delete(key: string): void {
    this.#delete.run(key);
  }
}
