import type { DatabaseSync } from 'node:sqlite';

/** Lets the writes of one turn of the event loop share a transaction, which costs far more than a row does. */
export class Batch {
  readonly #database: DatabaseSync;
  readonly #onFailure: (error: unknown) => void;
  #commitSoon: NodeJS.Immediate | undefined;

  /** A failure loses the whole batch. */
  constructor(database: DatabaseSync, onFailure: (error: unknown) => void) {
    this.#database = database;
    this.#onFailure = onFailure;
  }

  add(write: () => void): void {
    try {
      if (!this.#commitSoon) {
        this.#database.exec('BEGIN IMMEDIATE');
        this.#commitSoon = setImmediate(() => this.commit());
      }
      write();
    } catch (error) {
      this.#abandon(error);
    }
  }

  commit(): void {
    if (!this.#commitSoon) return;
    try {
      this.#database.exec('COMMIT');
      this.#end();
    } catch (error) {
      this.#abandon(error);
    }
  }

  #abandon(error: unknown): void {
    this.#end();
    // A full disk makes SQLite roll back by itself.
    if (this.#database.isTransaction) this.#database.exec('ROLLBACK');
    this.#onFailure(error);
  }

  #end(): void {
    clearImmediate(this.#commitSoon);
    this.#commitSoon = undefined;
  }
}
