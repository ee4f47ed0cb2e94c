import { writeFileSync } from 'node:fs';
import type { DatabaseSync, StatementSync } from 'node:sqlite';
import { codeOf, EdgetideError } from '../lib/model/errors.ts';
import type { Clock } from '../lib/support/clock.ts';
import { asideName, emptyLog, inTransaction, openDatabase, setAside, statementCache } from '../lib/support/database.ts';
import { DatabaseDamaged, isDamage, openingError } from '../lib/support/database-faults.ts';
import { JsonTable, jsonTableSql } from '../lib/support/json-table.ts';
import { closeToOthers } from './disk.ts';

const TABLES = ['facts', 'instances', 'past_uses'] as const;
type TableName = (typeof TABLES)[number];
export type Tables = Record<TableName, Map<string, unknown>>;
export type Row = [table: TableName, key: string];

const MIGRATIONS = [
  `${TABLES.map(jsonTableSql).join('')}
   CREATE TABLE gone (id TEXT NOT NULL UNIQUE) STRICT;`,
];

// A command can be late by seconds or minutes, never by this many removals.
const GONE_IDS_KEPT = 100_000;

/** One of the two files that hold an agent's state. A failure is noted in `fault`, and `rewrite` then catches up. */
export class StoreFile {
  readonly path: string;
  /** Why it does not hold the present state. */
  fault: unknown;
  #open: { database: DatabaseSync; statement(sql: string): StatementSync } | undefined;
  readonly #clock: Clock;

  constructor(path: string, clock: Clock) {
    this.#clock = clock;
    this.path = path;
  }

  get isDamaged(): boolean {
    return this.fault instanceof DatabaseDamaged || isDamage(this.fault);
  }

  /** Undefined if it cannot be read. It throws if another process has it, or a newer Edgetide wrote it. */
  read(): Tables | undefined {
    try {
      const database = this.#database();
      const all = (name: TableName): Map<string, unknown> => new JsonTable(database, name).all();
      return { facts: all('facts'), instances: all('instances'), past_uses: all('past_uses') };
    } catch (error) {
      if (error instanceof EdgetideError && error.kind === 'conflict') throw error;
      this.fault = openingError(error, this.path);
      return undefined;
    }
  }

  /** Stores what `tables` has in these rows. It does nothing while the file is behind. */
  write(tables: Tables, rows: readonly Row[], gone: Iterable<string>): void {
    if (this.fault) return;
    this.#attempt((database) => inTransaction(database, () => this.#put(tables, rows, gone)));
  }

  /** Stores everything afresh, which leaves no trace of what was removed. A damaged file is first set aside. */
  rewrite(tables: Tables, gone: Iterable<string>): void {
    const rows = TABLES.flatMap((name) => [...tables[name].keys()].map((key): Row => [name, key]));
    if (this.isDamaged && !this.#setAside()) return;
    this.#attempt((database) => {
      inTransaction(database, () => {
        for (const name of TABLES) database.exec(`DELETE FROM ${name}`);
        this.#put(tables, rows, gone);
      });
      emptyLog(database);
      for (const file of [this.path, `${this.path}-wal`]) closeToOthers(file);
    });
  }

  isGone(id: string): boolean {
    try {
      return this.#open?.statement('SELECT 1 FROM gone WHERE id = ?').get(id) !== undefined;
    } catch (error) {
      this.fault = error;
      return false;
    }
  }

  close(): void {
    this.#open?.database.close();
    this.#open = undefined;
  }

  #database(): DatabaseSync {
    if (this.#open) return this.#open.database;
    const database = openDatabase(this.path, MIGRATIONS);
    this.#open = { database, statement: statementCache(database) };
    return database;
  }

  #attempt(work: (database: DatabaseSync) => void): void {
    try {
      work(this.#database());
      this.fault = undefined;
    } catch (error) {
      this.fault = error;
      // Opening it again shows whether the file was deleted under the connection.
      if (codeOf(error) === 'ENOENT') this.close();
    }
  }

  #setAside(): boolean {
    try {
      this.close();
      const now = this.#clock.now();
      // An empty file stands for one that was missing, so that the owner hears of that too.
      if (!setAside(this.path, now)) writeFileSync(asideName(this.path, now), '');
      return true;
    } catch {
      // Its fault stays as it is, and names the file.
      return false;
    }
  }

  #put(tables: Tables, rows: readonly Row[], gone: Iterable<string>): void {
    const run = (sql: string, ...values: (string | number)[]): unknown => this.#open?.statement(sql).run(...values);
    for (const [name, key] of rows) {
      const value = tables[name].get(key);
      if (value === undefined) run(`DELETE FROM ${name} WHERE key = ?`, key);
      else run(`INSERT OR REPLACE INTO ${name} VALUES (?, ?)`, key, JSON.stringify(value));
    }
    for (const id of gone) {
      run('INSERT OR IGNORE INTO gone VALUES (?)', id);
      run('DELETE FROM gone WHERE rowid <= (SELECT max(rowid) FROM gone) - ?', GONE_IDS_KEPT);
    }
  }
}
