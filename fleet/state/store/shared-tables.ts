import type { DatabaseSync } from 'node:sqlite';
import { isDeepStrictEqual } from 'node:util';
import type { Sample } from '../../../lib/model/events.ts';
import type { Service } from '../../../lib/model/service.ts';
import { eraseRemoved } from '../../../lib/support/database.ts';
import type { JsonTable } from '../../../lib/support/json-table.ts';
import { type Batch, BatchedTable } from './batch.ts';

/** The kinds of entry that orchestrators share. Each but `revisions` is a JSON table of that name. */
export const KINDS = [
  'services',
  'revisions',
  'hosts',
  'sites',
  'registries',
  'secrets',
  'records',
  'certificates',
  'acme_accounts',
  'ssh_keys',
  'targets',
  'instances',
  'profiles',
  'host_notes',
  'volumes',
  'settings',
] as const;
export type Kind = (typeof KINDS)[number];

/** A shared entry with its new value, or with none if it is deleted. */
export interface Change {
  kind: Kind;
  key: string;
  value?: unknown;
}

export interface UnitSample extends Sample {
  /** Whether its demand is CPU. */
  cpu: boolean;
  /** The number of the seed that it is from, if it was not observed. A newer seed has a higher one. */
  seed?: number;
}

/** Copies the store's writes to etcd. While there is one, etcd is authoritative and the store is its copy. */
export interface Mirror {
  /** Queues a change for the next batch, and does not wait. A standby's changes are dropped. */
  queue(change: Change): void;
  /** Throws unless this orchestrator has won the election. */
  asLeader(): {
    /** Calls `onStored` once etcd has the changes, and before any later write. */
    write(changes: readonly Change[], onStored: () => void): Promise<void>;
    seed(samples: readonly UnitSample[]): Promise<void>;
    inTurn<Result>(command: () => Result | Promise<Result>): Promise<Result>;
  };
}

/** All sites are one entry. Its key is part of a key in etcd, so it cannot change. */
export const SITES_KEY = '@sites/1';

/** These hold secrets, passwords, tokens or private keys. */
const CONFIDENTIAL: readonly Kind[] = ['secrets', 'registries', 'hosts', 'certificates', 'acme_accounts', 'ssh_keys'];

/** A service's newest revision. It outlives the service, so that its numbers never start again. */
interface RevisionMark {
  revision: number;
  time: number;
}

/** Reads and writes the shared entries of any kind in the local file alone. */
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
    return this.#table(kind).all() as Map<string, Value>;
  }

  entries(): Change[] {
    return KINDS.flatMap((kind) => [...this.all(kind)].map(([key, value]) => ({ kind, key, value })));
  }

  newestRevision(service: string): number {
    const sql = 'SELECT coalesce(max(revision), 0) AS newest FROM revisions WHERE service = ?';
    return Number(this.#database.prepare(sql).get(service)?.newest);
  }

  /** The names of all services, the deleted ones too, in order. */
  everApplied(): string[] {
    const rows = this.#database.prepare('SELECT DISTINCT service FROM revisions ORDER BY service').all();
    return rows.map(({ service }) => String(service));
  }

  /** The service's newest definition, which outlives it. A standby that never saw the service has none. */
  lastDefinition(service: string): Service | undefined {
    const sql = 'SELECT definition FROM revisions WHERE service = ? ORDER BY revision DESC LIMIT 1';
    return JSON.parse(String(this.#database.prepare(sql).get(service)?.definition ?? null)) ?? undefined;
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
    const table = this.#tables.get(kind) ?? new BatchedTable(this.#database, this.#batch, kind);
    this.#tables.set(kind, table);
    return table;
  }
}
