import { join } from 'node:path';
import type { DatabaseSync } from 'node:sqlite';
import { scalesOnCpu } from '../../../lib/model/capacity.ts';
import type { StoredTarget } from '../../../lib/model/decision.ts';
import type { FollowerStatus } from '../../../lib/model/name-servers.ts';
import type { SshKeyPair } from '../../../lib/model/ssh.ts';
import type { Clock } from '../../../lib/support/clock.ts';
import { SYSTEM_CLOCK } from '../../../lib/support/clock.ts';
import { inTransaction } from '../../../lib/support/database.ts';
import { type JsonTable, jsonTableSql } from '../../../lib/support/json-table.ts';
import { Catalogue } from '../catalogue.ts';
import type { HostNote, InstanceEntry, ProfileRecord } from '../entries.ts';
import { Events } from '../events.ts';
import { Batch, BatchedTable } from './batch.ts';
import { BoardStore } from './boards.ts';
import { CYCLES_SQL, CycleStore } from './cycles.ts';
import { HistoryStore } from './history.ts';
import { HistoryTables } from './history-tables.ts';
import type { Change, Mirror } from './mirror.ts';
import { openOrRepair } from './repair.ts';
import { SERIES_SQL } from './series.ts';
import { NotedTable, SharedTables } from './shared-tables.ts';
import { damageWarning, storeWarnings, unstoredError, unwrittenError, writeFailure } from './warnings.ts';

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
  // Decisions that are stored already count as folded, and so stay as they are. A history of over 35 days and 2 hours
  // was kept by a longer retention than the default, and the store does not know which.
  `${['volumes', 'settings'].map(jsonTableSql).join('')}
   ALTER TABLE decisions ADD COLUMN folded INTEGER NOT NULL DEFAULT 1;
   INSERT INTO replica SELECT 'retention/1', '{"days":null}'
     WHERE (SELECT max(time) - min(time) FROM samples) > 3031200000;
   ${SERIES_SQL}`,
];

export class Store {
  /** Set while etcd holds the truth. */
  mirror: Mirror | undefined;
  /** Of its file. */
  readonly path: string;
  readonly shared: SharedTables;
  readonly catalogue: Catalogue;
  readonly history: HistoryStore;
  readonly boards: BoardStore;
  readonly cycles: CycleStore;
  /** By topic. */
  readonly targets: JsonTable<StoredTarget>;
  /** This orchestrator's own view, which is not shared. */
  readonly followers: JsonTable<FollowerStatus[]>;
  readonly instances: JsonTable<InstanceEntry>;
  readonly sshKeys: JsonTable<SshKeyPair>;
  readonly profiles: JsonTable<ProfileRecord>;
  readonly hostNotes: JsonTable<HostNote>;
  /** What holds for the whole fleet, whichever orchestrator was told it. */
  readonly settings: JsonTable<unknown>;
  /** This store's own notes, such as how it stands to etcd. */
  readonly replica: JsonTable<unknown>;
  readonly #database: DatabaseSync;
  readonly #batch: Batch;
  readonly #historyTables: HistoryTables;
  /** How many commands' writes have been stored. */
  #commandWrites = 0;
  /** Why removed secrets are not erased yet. */
  #erasureFailure: unknown;

  constructor(dataDir: string, events: Events = new Events(), clock: Clock = SYSTEM_CLOCK) {
    const path = join(dataDir, 'fleet.db');
    const database = openOrRepair(path, MIGRATIONS);
    const batch = new Batch(database, clock, {
      onStored: () => this.#erase(),
      onFailure: (error) => events.fault(writeFailure(path, error).message),
    });
    [this.path, this.#database, this.#batch] = [path, database, batch];
    this.#historyTables = new HistoryTables(database, batch, () => events.fault(damageWarning(path)));
    this.shared = new SharedTables(database, batch);
    this.catalogue = new Catalogue(this, events);
    const isCpu = (name: string): boolean => {
      const entry = this.catalogue.services.get(name);
      return entry !== undefined && scalesOnCpu(entry.service);
    };
    this.history = new HistoryStore(this.#historyTables, isCpu, clock);
    this.boards = new BoardStore(this.#historyTables);
    this.cycles = new CycleStore(this.#historyTables, isCpu);
    const note = (change: Change): void => this.mirror?.note(change);
    this.targets = new NotedTable(database, batch, 'targets', note);
    this.instances = new NotedTable(database, batch, 'instances', note);
    this.followers = new BatchedTable(database, batch, 'targets');
    this.sshKeys = new BatchedTable(database, batch, 'ssh_keys');
    this.profiles = new NotedTable(database, batch, 'profiles', note);
    this.hostNotes = new NotedTable(database, batch, 'host_notes', note);
    this.replica = new BatchedTable(database, batch, 'replica');
    this.settings = new NotedTable(database, batch, 'settings', note);
    this.#erase();
  }

  /** What is wrong with the file or its disk, for `Status.warnings`. */
  get warnings(): string[] {
    const failure = this.#batch.failure ?? this.#erasureFailure;
    return storeWarnings(this.path, { failure, isDamaged: this.#historyTables.damage !== undefined });
  }

  /** For the loop's own records: a full disk must not stop services from scaling, so they wait in memory for room. */
  record(write: () => void): void {
    this.#batch.add(write);
  }

  /** Does not wait for the end of this turn of the event loop. */
  commit(): void {
    this.#batch.commit();
  }

  /** Makes all that is stored so far outlast a power cut. */
  sync(): void {
    this.#beforeCommand();
    this.#database.exec('PRAGMA wal_checkpoint(FULL)');
  }

  /** For what the owner asks for: it is stored when this returns, or else this throws. */
  writeNow<Result>(write: () => Result): Result {
    this.#beforeCommand();
    try {
      const result = inTransaction(this.#database, write);
      this.#commandWrites++;
      this.#erase();
      return result;
    } catch (error) {
      throw unwrittenError(this.path, error);
    }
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
    this.#beforeCommand();
    // What a command has been told is stored must outlast a power cut.
    this.#database.exec('PRAGMA synchronous = FULL');
    try {
      this.writeNow(() => this.shared.put(changes));
    } finally {
      this.#database.exec('PRAGMA synchronous = NORMAL');
    }
    then();
  }

  /** For a step of the loop's own, which does not wait for etcd. */
  writeSoon(change: Change): void {
    this.mirror?.note(change);
    this.record(() => this.shared.put([change]));
    this.commit();
  }

  /**
   * For a command that checks and then writes. A write to etcd takes time, in which another command must not pass the
   * same check. Turns do not nest. It rejects if all that the command changed is waiting in memory.
   */
  async inTurn<Result>(command: () => Result | Promise<Result>): Promise<Result> {
    if (this.mirror) return this.mirror.inTurn(command);
    const [recorded, written] = [this.#batch.writes, this.#commandWrites];
    const result = command();
    if (this.#batch.writes > recorded && this.#commandWrites === written) {
      this.#batch.flush();
      const { failure } = this.#batch;
      if (failure) {
        await result;
        throw unstoredError(this.path, failure);
      }
    }
    return result;
  }

  close(): void {
    this.#batch.close();
    this.#database.close();
  }

  /** The loop's records go first, so that a command's write is never followed by an older one. */
  #beforeCommand(): void {
    this.#batch.flush();
    if (this.#batch.failure) throw unwrittenError(this.path, this.#batch.failure);
  }

  /** After a failure, the next commit tries again. */
  #erase(): void {
    try {
      this.shared.erase();
      this.#erasureFailure = undefined;
    } catch (error) {
      this.#erasureFailure = error;
    }
  }
}
