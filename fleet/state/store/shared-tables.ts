import type { DatabaseSync } from 'node:sqlite';
import { isDeepStrictEqual } from 'node:util';
import { eraseRemoved } from '../../../lib/support/database.ts';
import type { JsonTable } from '../../../lib/support/json-table.ts';
import { type Batch, BatchedTable } from './batch.ts';
import { type Change, KINDS, type Kind } from './mirror.ts';

/** Sites share the table of targets, under a key that is no topic. An older version passes over it. */
export const SITES_KEY = '@sites/1';

/** These hold secrets, passwords, tokens or private keys. */
const CONFIDENTIAL: readonly Kind[] = ['secrets', 'registries', 'hosts', 'certificates', 'acme_accounts', 'ssh_keys'];

/** A service's newest revision. It outlives the service, so that its numbers never start again. */
export interface RevisionMark {
  revision: number;
  time: number;
}

/** The store's side of all that orchestrators share, whatever its kind. */
export class SharedTables {
  readonly #database: DatabaseSync;
  readonly #tables = new Map<string, JsonTable<unknown>>();
  readonly #batch: Batch;
  /** The tables that may hold traces of removed values. At first that is all, since a crash may have come before an erasure. */
  readonly #unerased = new Set(CONFIDENTIAL);

  constructor(database: DatabaseSync, batch: Batch) {
    this.#database = database;
    this.#batch = batch;
  }

  all<Value>(kind: Kind): Map<string, Value> {
    if (kind === 'revisions') {
      const sql = 'SELECT service, max(revision) AS revision, time FROM revisions GROUP BY service';
      const rows = this.#database.prepare(sql).all();
      return new Map(rows.map(({ service, revision, time }) => [String(service), { revision, time } as Value]));
    }
    const all = [...this.#table(kind).all()] as [string, Value][];
    if (kind === 'sites') return new Map(all.filter(([key]) => key === SITES_KEY));
    return new Map(kind === 'targets' ? all.filter(([key]) => !key.startsWith('@')) : all);
  }

  entries(): Change[] {
    return KINDS.flatMap((kind) => [...this.all(kind)].map(([key, value]) => ({ kind, key, value })));
  }

  newestRevision(service: string): number {
    const sql = 'SELECT coalesce(max(revision), 0) AS newest FROM revisions WHERE service = ?';
    return Number(this.#database.prepare(sql).get(service)?.newest);
  }

  /** The caller holds the transaction. */
  put(changes: readonly Change[]): void {
    for (const { kind, key, value } of changes) {
      if (kind === 'revisions') continue;
      const last = CONFIDENTIAL.includes(kind) ? this.#table(kind).get(key) : undefined;
      if (last !== undefined && !isDeepStrictEqual(last, value)) this.#unerased.add(kind);
      if (value === undefined) this.#table(kind).delete(key);
      else this.#table(kind).set(key, value);
    }
    // Last, since a revision's definition is its service's.
    for (const { kind, key, value } of changes) {
      if (kind === 'revisions' && value) this.#addRevision(key, value as RevisionMark);
    }
  }

  /** Erases what `put` has removed or replaced from the file and its log. Call it outside a transaction. */
  erase(): void {
    if (this.#unerased.size > 0) eraseRemoved(this.#database, [...this.#unerased]);
    this.#unerased.clear();
  }

  #addRevision(service: string, { revision, time }: RevisionMark): void {
    const sql = `INSERT OR IGNORE INTO revisions VALUES (:service, :revision, :time,
      coalesce((SELECT value -> 'service' FROM services WHERE key = :service), 'null'))`;
    this.#batch.write(
      () => this.#database.prepare(sql).run({ service, revision, time }),
      `revisions ${service} ${revision}`,
    );
  }

  #table(kind: Kind): JsonTable<unknown> {
    const table =
      this.#tables.get(kind) ?? new BatchedTable(this.#database, this.#batch, kind === 'sites' ? 'targets' : kind);
    this.#tables.set(kind, table);
    return table;
  }
}

/** A table that the loop writes, and that tells of each write. */
export class NotedTable<Value> extends BatchedTable<Value> {
  readonly #note: (key: string, value?: Value) => void;

  constructor(database: DatabaseSync, batch: Batch, kind: Kind, note: (change: Change) => void) {
    super(database, batch, kind);
    this.#note = (key, value) => note({ kind, key, value });
  }

  override set(key: string, value: Value): void {
    this.#note(key, value);
    super.set(key, value);
  }

  override delete(key: string): void {
    this.#note(key);
    super.delete(key);
  }
}
