import { join } from 'node:path';
import type { DatabaseSync } from 'node:sqlite';
import { scalesOnCpu } from '../../model/capacity.ts';
import type { StoredTarget } from '../../model/decision.ts';
import { messageOf } from '../../model/errors.ts';
import type { FollowerStatus } from '../../model/name-servers.ts';
import type { SshKeyPair } from '../../model/ssh.ts';
import { inTransaction, openDatabase } from '../../support/database.ts';
import { JsonTable, jsonTableSql } from '../../support/json-table.ts';
import type { BookEntry } from '../book-entry.ts';
import type { HostNote } from '../profiles/host-notes.ts';
import type { ProfileRecord } from '../profiles/ledger.ts';
import { Batch } from './batch.ts';
import { BoardStore } from './boards.ts';
import { type Catalogue, StoredCatalogue } from './catalogue.ts';
import { CYCLES_SQL, CycleStore } from './cycles.ts';
import { HistoryStore } from './history.ts';
import type { Change, Mirror } from './mirror.ts';
import { NotedTable, SharedTables } from './shared-tables.ts';

export const MIGRATIONS: readonly string[] = [
  `${['services', 'hosts', 'targets', 'instances'].map(jsonTableSql).join('')}
   CREATE TABLE revisions (
     service TEXT NOT NULL, revision INTEGER NOT NULL, time INTEGER NOT NULL, definition TEXT NOT NULL,
     PRIMARY KEY (service, revision)) STRICT;
   CREATE TABLE samples (
     service TEXT NOT NULL, site TEXT NOT NULL, time INTEGER NOT NULL, interval REAL NOT NULL, demand REAL,
     PRIMARY KEY (service, site, time)) STRICT, WITHOUT ROWID;
   CREATE TABLE decisions (
     service TEXT NOT NULL, site TEXT NOT NULL, time INTEGER NOT NULL, decision TEXT NOT NULL) STRICT;
   CREATE INDEX decisions_by_service ON decisions (service, site);
   CREATE TABLE predictor_state (key TEXT PRIMARY KEY, time INTEGER NOT NULL, state TEXT NOT NULL) STRICT;`,
  `${jsonTableSql('registries')}
   CREATE TABLE deploys (
     id TEXT PRIMARY KEY, service TEXT NOT NULL, site TEXT NOT NULL, time INTEGER NOT NULL, deploy TEXT NOT NULL) STRICT;
   CREATE INDEX deploys_by_service ON deploys (service, site);`,
  jsonTableSql('ssh_keys'),
  jsonTableSql('secrets'),
  'CREATE INDEX decisions_by_time ON decisions (time); CREATE INDEX deploys_by_time ON deploys (time);',
  CYCLES_SQL,
  ['profiles', 'host_notes'].map(jsonTableSql).join(''),
  ['records', 'certificates', 'acme_accounts'].map(jsonTableSql).join(''),
  ['samples', 'supply'].map((table) => `ALTER TABLE ${table} ADD COLUMN cpu INTEGER NOT NULL DEFAULT 0;`).join(''),
  jsonTableSql('replica'),
  jsonTableSql('volumes'),
];

export class Store {
  /** Set while etcd holds the truth. */
  mirror: Mirror | undefined;
  readonly shared: SharedTables;
  readonly catalogue: Catalogue;
  readonly history: HistoryStore;
  readonly boards: BoardStore;
  readonly cycles: CycleStore;
  /** By topic. */
  readonly targets: JsonTable<StoredTarget>;
  /** This orchestrator's own view, which is not shared. */
  readonly followers: JsonTable<FollowerStatus[]>;
  readonly instances: JsonTable<BookEntry>;
  readonly sshKeys: JsonTable<SshKeyPair>;
  readonly profiles: JsonTable<ProfileRecord>;
  readonly hostNotes: JsonTable<HostNote>;
  /** This store's own notes on how it stands to etcd. */
  readonly replica: JsonTable<unknown>;
  readonly #database: DatabaseSync;
  readonly #batch: Batch;

  constructor(dataDir: string, onFault: (message: string) => void) {
    this.#database = openDatabase(join(dataDir, 'fleet.db'), MIGRATIONS);
    this.#batch = new Batch(this.#database, (error) =>
      onFault(`The store cannot be written (${messageOf(error)}). Check the space on its disk.`),
    );
    this.shared = new SharedTables(this.#database);
    this.catalogue = new StoredCatalogue(this);
    const isCpu = (name: string): boolean => {
      const entry = this.catalogue.services.get(name);
      return entry !== undefined && scalesOnCpu(entry.service);
    };
    this.history = new HistoryStore(this.#database, isCpu);
    this.boards = new BoardStore(this.#database);
    this.cycles = new CycleStore(this.#database, isCpu);
    const note = (change: Change): void => this.mirror?.note(change);
    this.targets = new NotedTable(this.#database, 'targets', note);
    this.instances = new NotedTable(this.#database, 'instances', note);
    this.followers = new JsonTable(this.#database, 'targets');
    this.sshKeys = new JsonTable(this.#database, 'ssh_keys');
    this.profiles = new NotedTable(this.#database, 'profiles', note);
    this.hostNotes = new NotedTable(this.#database, 'host_notes', note);
    this.replica = new JsonTable(this.#database, 'replica');
  }

  /** For the loop's own records: a full disk is reported, but must not stop services from scaling. */
  record(write: () => void): void {
    this.#batch.add(write);
  }

  /** Does not wait for the end of this turn of the event loop. */
  commit(): void {
    this.#batch.commit();
  }

  /** Makes all that is stored so far outlast a power cut. */
  sync(): void {
    this.commit();
    this.#database.exec('PRAGMA wal_checkpoint(FULL)');
  }

  /** For what the owner asks for: it is stored when this returns, or else this throws. */
  writeNow<Result>(write: () => Result): Result {
    this.commit();
    return inTransaction(this.#database, write);
  }

  /** As `writeNow`, for what orchestrators share. `then` runs as soon as it is stored, to change what is in memory. */
  async write(changes: readonly Change[], then: () => void): Promise<void> {
    if (this.mirror) {
      return this.mirror.write(changes, () => {
        // It has happened, whatever this disk makes of it.
        this.record(() => this.shared.put(changes));
        this.commit();
        then();
      });
    }
    this.writeNow(() => this.shared.put(changes));
    then();
  }

  /** For a step of the loop's own, which does not wait for etcd. */
  writeSoon(change: Change): void {
    this.mirror?.note(change);
    this.writeNow(() => this.shared.put([change]));
  }

  /**
   * For a command that checks and then writes. A write to etcd takes time, in which another command must not pass the
   * same check. Turns do not nest.
   */
  async inTurn<Result>(command: () => Result | Promise<Result>): Promise<Result> {
    return this.mirror ? this.mirror.inTurn(command) : command();
  }

  close(): void {
    this.commit();
    this.#database.close();
  }
}
