import type { DatabaseSync, SQLInputValue, SQLOutputValue, StatementSync } from 'node:sqlite';
import { statementCache } from '../../../lib/support/database.ts';
import { isDamage } from '../../../lib/support/database-faults.ts';
import type { Batch } from './batch.ts';

/** These are too large to check at each start. `supply` is in stores of format 6 to 10. */
export const HISTORY_TABLES: readonly string[] = [
  'samples',
  'supply',
  'decisions',
  'deploys',
  'spans',
  'predictor_state',
];

export type Row = Record<string, SQLOutputValue>;
export type Values = Record<string, SQLInputValue>;

/** Runs every statement on the tables of history, so that a bad page there costs its own rows and nothing else. */
export class HistoryTables {
  /** The first error that showed damage. */
  damage: unknown;
  /** Rows from before this time are final. It keeps a clock that is behind from writing over real history. */
  finalBefore = 0;
  /** For use within `write` and `attempt`. */
  readonly statement: (sql: string) => StatementSync;
  readonly #database: DatabaseSync;
  readonly #batch: Batch;
  readonly #onDamage: () => void;

  constructor(database: DatabaseSync, batch: Batch, onDamage: () => void) {
    this.#database = database;
    this.#batch = batch;
    this.#onDamage = onDamage;
    this.statement = statementCache(database);
  }

  /** Returns the rows that come before any bad page. */
  rows(sql: string, values: Values = {}): Row[] {
    const statement = this.statement(sql);
    const all = this.attempt(() => statement.all(values));
    if (all) return all;
    const rows: Row[] = [];
    this.attempt(() => {
      for (const row of statement.iterate(values)) rows.push(row);
    });
    return rows;
  }

  /** As `rows`, for a query of one column of JSON. A row that does not parse is left out. */
  parsed<Value>(sql: string, values: Values): Value[] {
    return this.rows(sql, values).flatMap(
      (row) => this.attempt(() => [JSON.parse(String(Object.values(row)[0]))]) ?? [],
    );
  }

  /** As `Batch.write`. A write that meets a bad page is dropped. */
  write(write: () => void, row?: string): void {
    this.attempt(() => this.#batch.write(write, row));
  }

  /** Returns undefined if the work meets damage. In a command's own transaction it throws, so that the command fails. */
  attempt<Result>(work: () => Result): Result | undefined {
    try {
      return work();
    } catch (error) {
      if (!isDamage(error)) throw error;
      const isNew = !this.damage;
      this.damage ??= error;
      if (isNew) queueMicrotask(this.#onDamage);
      if (this.#batch.isOpen) this.#batch.recover();
      else if (this.#database.isTransaction) throw error;
      return undefined;
    }
  }
}
