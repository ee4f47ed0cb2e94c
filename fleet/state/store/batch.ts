import type { DatabaseSync } from 'node:sqlite';
import type { Cancel, Clock } from '../../../lib/support/clock.ts';
import { JsonTable } from '../../../lib/support/json-table.ts';

/** About 14 hours of history for 20 services, at 30 s. Beyond it the oldest is dropped. */
const MOST_HISTORY_WRITES = 100_000;
const LEAST_RETRY_MS = 1000;
/** The wait after a failed commit is this many times as long as the attempt took, so that retries stay cheap. */
const RETRY_FACTOR = 50;

type Write = () => void;

interface BatchListener {
  onStored(): void;
  /** Called once for a run of failed commits, and once for each piece of work that throws. */
  onFailure(error: unknown): void;
}

/**
 * Lets the writes of one turn of the event loop share a transaction, since a commit costs far more than a row.
 *
 * If the disk refuses the commit, SQLite rolls back. The batch then makes its writes again in a transaction that it
 * holds open in memory, so reads see them, and commits that once the disk takes it.
 */
export class Batch {
  /** Why the last commit failed, until one succeeds. */
  failure: unknown;
  /** How many writes the batch has ever taken. */
  writes = 0;
  isOpen = false;
  readonly #database: DatabaseSync;
  readonly #clock: Clock;
  readonly #listener: BatchListener;
  /** The last uncommitted write of each keyed row. */
  readonly #rows = new Map<string, Write>();
  #history: Write[] = [];
  /** The writes of the work that `add` is running, which are dropped if it throws. */
  #tentative: { write: Write; row: string | undefined }[] = [];

  /** Cancels the next commit, which is at the end of this turn or after a failure's wait. */
  #cancel: Cancel | undefined;

  constructor(database: DatabaseSync, clock: Clock, listener: BatchListener) {
    this.#clock = clock;
    this.#database = database;
    this.#listener = listener;
  }

  /** Work that throws is reported and undone, and the rest of the batch stays. */
  add(work: () => void): void {
    try {
      this.#begin();
      work();
      this.#keep();
    } catch (error) {
      this.#tentative = [];
      this.#redo();
      this.#listener.onFailure(error);
    }
  }

  /** Runs a write that touches only the database, and so can be repeated. A later write of the same `row` replaces it. */
  write(write: Write, row?: string): void {
    write();
    if (!this.isOpen) return;
    this.#tentative.push({ write, row });
    this.writes++;
  }

  /** Does nothing while the disk refuses, since the batch retries by itself. */
  commit(): void {
    if (!this.failure) this.flush();
  }

  /** Tries to commit, even if the last attempt failed. */
  flush(): void {
    if (!this.isOpen) return;
    const began = this.#clock.monotonic();
    this.#keep();
    this.#cancel?.();
    try {
      this.#database.exec('COMMIT');
    } catch (error) {
      const isNew = !this.failure;
      this.failure = error;
      this.#redo();
      const wait = Math.max(LEAST_RETRY_MS, (this.#clock.monotonic() - began) * RETRY_FACTOR);
      this.#cancel = this.#clock.after(wait, () => this.flush());
      if (isNew) this.#listener.onFailure(error);
      return;
    }
    this.#rows.clear();
    [this.#history, this.isOpen, this.failure] = [[], false, undefined];
    this.#listener.onStored();
  }

  /** SQLite refuses to commit a transaction in which any statement has met a bad page, so this starts a new one. */
  recover(): void {
    this.#keep();
    this.#redo();
    this.commit();
    this.#begin();
  }

  /** Writes that the disk still refuses are lost. */
  close(): void {
    this.flush();
    this.#cancel?.();
    this.isOpen = false;
  }

  #begin(): void {
    if (this.isOpen) return;
    this.#database.exec('BEGIN IMMEDIATE');
    this.isOpen = true;
    this.#cancel = this.#clock.soon(() => this.commit());
  }

  #keep(): void {
    for (const { write, row } of this.#tentative.splice(0)) {
      if (row === undefined) this.#history.push(write);
      else this.#rows.set(row, write);
    }
    if (this.#history.length > MOST_HISTORY_WRITES) this.#history.splice(0, MOST_HISTORY_WRITES / 100);
  }

  /** Rolls back, and makes every kept write again. One that now fails is reported and dropped. */
  #redo(): void {
    if (!this.isOpen) return;
    if (this.#database.isTransaction) this.#database.exec('ROLLBACK');
    this.#database.exec('BEGIN IMMEDIATE');
    for (const write of [...this.#rows.values(), ...this.#history]) {
      try {
        write();
      } catch (error) {
        for (const [row, kept] of this.#rows) if (kept === write) this.#rows.delete(row);
        this.#history = this.#history.filter((kept) => kept !== write);
        this.#redo();
        this.#listener.onFailure(error);
        return;
      }
    }
  }
}

/** A table whose writes the batch can repeat after a failed commit. `onWrite` gets no value for a deletion. */
export class BatchedTable<Value> extends JsonTable<Value> {
  readonly #write: (key: string, value: Value | undefined, write: Write) => void;

  constructor(database: DatabaseSync, batch: Batch, name: string, onWrite?: (key: string, value?: Value) => void) {
    super(database, name);
    this.#write = (key, value, write): void => {
      onWrite?.(key, value);
      batch.write(write, `${name} ${key}`);
    };
  }

  override set(key: string, value: Value): void {
    this.#write(key, value, () => super.set(key, value));
  }

  override delete(key: string): void {
    this.#write(key, undefined, () => super.delete(key));
  }
}
