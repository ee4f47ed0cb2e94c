import { existsSync, readdirSync, statfsSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import type { DatabaseSync } from 'node:sqlite';
import { scalesOnCpu } from '../../../lib/model/capacity.ts';
import type { StoredTarget } from '../../../lib/model/decision.ts';
import { EdgetideError, messageOf } from '../../../lib/model/errors.ts';
import { fullDiskText } from '../../../lib/model/full-disk.ts';
import type { FollowerStatus } from '../../../lib/model/name-servers.ts';
import type { SshKeyPair } from '../../../lib/model/ssh.ts';
import { type Clock, SYSTEM_CLOCK } from '../../../lib/support/clock.ts';
import { ASIDE, inTransaction } from '../../../lib/support/database.ts';
import { isDamage, isDiskFault, isDiskFull } from '../../../lib/support/database-faults.ts';
import type { JsonTable } from '../../../lib/support/json-table.ts';
import { Catalogue } from '../catalogue.ts';
import type { HostNote, InstanceEntry, ProfileRecord, ServiceEntry } from '../entries.ts';
import { Events } from '../events.ts';
import { Batch, BatchedTable } from './batch.ts';
import { BoardStore } from './boards.ts';
import { CycleStore } from './cycles.ts';
import { HistoryStore } from './history.ts';
import { HistoryTables } from './history-tables.ts';
import { openOrRepair } from './repair.ts';
import { ResponseStore } from './responses.ts';
import type { Change, Kind, Mirror } from './shared-tables.ts';
import { SharedTables } from './shared-tables.ts';

/** Small writes still succeed for a while, in space that the write-ahead log has already. */
const LEAST_FREE_BYTES = 2 ** 20;
const WAITING = 'What is not stored waits in memory, and is stored once the disk takes it.';

/**
 * The fleet's SQLite file. A write has one of two forms: `record` is stored with this turn of the event loop and never
 * throws, and `writeNow` is on the disk when it returns, or throws. `writeShared` is the second, by way of etcd.
 */
export class Store {
  /** Set while the fleet is kept in etcd. */
  mirror: Mirror | undefined;
  readonly path: string;
  readonly shared: SharedTables;
  readonly catalogue: Catalogue;
  readonly history: HistoryStore;
  readonly boards: BoardStore;
  readonly cycles: CycleStore;
  readonly responses: ResponseStore;
  /** For a rollout's progress. Every other change to a service goes through the catalogue. */
  readonly services: JsonTable<ServiceEntry>;
  /** By topic. */
  readonly targets: JsonTable<StoredTarget>;
  readonly instances: JsonTable<InstanceEntry>;
  readonly profiles: JsonTable<ProfileRecord>;
  readonly hostNotes: JsonTable<HostNote>;
  /** Settings of the whole fleet, whichever orchestrator was given them. */
  readonly settings: JsonTable<unknown>;
  // Writes to these three are not sent to etcd.
  readonly followers: JsonTable<FollowerStatus[]>;
  readonly sshKeys: JsonTable<SshKeyPair>;
  /** Facts about this file, such as its membership and the pages of demand that it has copied. */
  readonly replica: JsonTable<unknown>;
  readonly #database: DatabaseSync;
  readonly #batch: Batch;
  readonly #historyTables: HistoryTables;
  /** How many calls of `writeNow` have succeeded. */
  #immediateWrites = 0;
  /** Why removed secrets are not erased yet. */
  #erasureFailure: unknown;

  constructor(dataDir: string, events: Events = new Events(), clock: Clock = SYSTEM_CLOCK) {
    const path = join(dataDir, 'fleet.db');
    const database = openOrRepair(path);
    const batch = new Batch(database, clock, {
      onStored: () => this.#erase(),
      onFailure: (error) => events.fault(writeFailure(path, error).message),
    });
    [this.path, this.#database, this.#batch] = [path, database, batch];
    this.shared = new SharedTables(database, batch);
    this.catalogue = new Catalogue(this, events);

    const isCpu = (name: string): boolean => {
      const service = this.catalogue.services.get(name)?.service ?? this.shared.lastDefinition(name);
      return service !== undefined && scalesOnCpu(service);
    };
    this.#historyTables = new HistoryTables(database, batch, isCpu, () => events.fault(damageWarning(path)));
    this.history = new HistoryStore(this.#historyTables, clock);
    this.boards = new BoardStore(this.#historyTables, this.history);
    this.cycles = new CycleStore(this.#historyTables);
    this.responses = new ResponseStore(this.#historyTables);

    const mirrored = <Value>(kind: Kind): JsonTable<Value> =>
      new BatchedTable<Value>(database, batch, kind, (key, value) => this.mirror?.queue({ kind, key, value }));
    this.services = mirrored('services');
    this.targets = mirrored('targets');
    this.instances = mirrored('instances');
    this.profiles = mirrored('profiles');
    this.hostNotes = mirrored('host_notes');
    this.settings = mirrored('settings');
    this.followers = new BatchedTable(database, batch, 'name_servers');
    this.sshKeys = new BatchedTable(database, batch, 'ssh_keys');
    this.replica = new BatchedTable(database, batch, 'replica');
    this.#erase();
  }

  /** Whether writes are waiting in memory, since the disk has refused them. */
  get isFailing(): boolean {
    return this.#batch.failure !== undefined;
  }

  /** What is wrong with the file or its disk, for `Status.warnings`. */
  get warnings(): string[] {
    return storeWarnings(this.path, this.#batch.failure ?? this.#erasureFailure, this.#historyTables.isDamaged);
  }

  /** For the scaling loop's writes. A full disk must not stop scaling, so they then wait in memory for room. */
  record(write: () => void): void {
    this.#batch.add(write);
  }

  /** Stores what has been recorded without waiting for the end of the turn, as before a command is sent to an agent. */
  commit(): void {
    this.#batch.commit();
  }

  /** For what the owner asks for. Once it returns, this write and every earlier one outlast a power cut. */
  writeNow<Result>(write: () => Result): Result {
    // Recorded writes go first, so that an older one never overwrites this one.
    this.#batch.flush();
    if (this.#batch.failure) throw unwrittenError(this.path, this.#batch.failure);
    this.#database.exec('PRAGMA synchronous = FULL');
    try {
      const result = inTransaction(this.#database, write);
      this.#immediateWrites++;
      this.#erase();
      return result;
    } catch (error) {
      throw unwrittenError(this.path, error);
    } finally {
      this.#database.exec('PRAGMA synchronous = NORMAL');
    }
  }

  /** As `writeNow`, for entries that orchestrators share. `onStored` runs before any later write, to update memory. */
  async writeShared(changes: readonly Change[], onStored: () => void): Promise<void> {
    const put = (): void => this.shared.put(changes);
    if (!this.mirror) {
      this.writeNow(put);
      return onStored();
    }
    return this.mirror.asLeader().write(changes, () => {
      // etcd has committed, so a failed local write must not fail the call.
      this.record(put);
      this.commit();
      onStored();
    });
  }

  /**
   * Runs a command that checks and then writes. A write to etcd takes time, in which another command must not pass the
   * same check. Turns do not nest. It rejects if all that the command changed is waiting in memory.
   */
  async inTurn<Result>(command: () => Result | Promise<Result>): Promise<Result> {
    if (this.mirror) return this.mirror.asLeader().inTurn(command);
    const [recorded, written] = [this.#batch.writes, this.#immediateWrites];
    const result = command();
    if (this.#batch.writes === recorded || this.#immediateWrites > written) return result;
    this.#batch.flush();
    const { failure } = this.#batch;
    if (!failure) return result;
    await result;
    const { problem, remedy } = writeFailure(this.path, failure);
    const effect = 'The command is in force but not stored, so a restart would undo it.';
    throw new EdgetideError('unavailable', problem, `${effect} ${remedy}`);
  }

  close(): void {
    this.#batch.close();
    this.#database.close();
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

function repairAdvice(path: string): string {
  return `Stop the orchestrator and run \`edgetide repair --data-dir ${dirname(path)}\`, which keeps all that can be read.`;
}

/** Says why a write to the store at `path` failed. */
function writeFailure(path: string, error: unknown): EdgetideError {
  const failure = (problem: string, remedy: string): EdgetideError => new EdgetideError('unavailable', problem, remedy);
  if (isDiskFull(error)) {
    return failure(`${fullDiskText(dirname(path))}, so the store cannot be written.`, 'Free some space there.');
  }
  if (isDamage(error)) return failure(`${path} is damaged, and cannot be written.`, repairAdvice(path));
  return failure(`${path} cannot be written (${messageOf(error)}).`, 'Check its disk, and the space on it.');
}

/** For a command whose write failed. An error that is not the store's is returned as it is. */
function unwrittenError(path: string, error: unknown): unknown {
  if (!isDiskFault(error) && !isDamage(error)) return error;
  const { problem, remedy } = writeFailure(path, error);
  return new EdgetideError('unavailable', problem, `${remedy} Then give the command again.`);
}

function damageWarning(path: string): string {
  return `${path} is damaged, so part of the history cannot be read or stored. Scaling goes on. ${repairAdvice(path)}`;
}

function storeWarnings(path: string, failure: unknown, isDamaged: boolean): string[] {
  if (!existsSync(path)) return [`${path} was moved or deleted while in use. Put it back before the next start.`];
  const folder = dirname(path);
  const { bavail, bfree, bsize, blocks } = statfsSync(folder);
  // Root may use the blocks that a file system reserves. One that has no fixed size reports no blocks.
  const isFull = blocks > 0 && (process.getuid?.() === 0 ? bfree : bavail) * bsize < LEAST_FREE_BYTES;
  const kept = readdirSync(folder).filter((name) => name.startsWith(basename(path) + ASIDE) && !name.endsWith('-wal'));
  const warnings = kept.map(
    (name) =>
      `${path} was damaged and has been rebuilt, without whatever could not be read. ` +
      `Delete the damaged file, ${join(folder, name)}*, once you no longer need it.`,
  );
  if (isDamaged) warnings.unshift(damageWarning(path));
  if (failure) warnings.unshift(`${writeFailure(path, failure).message} ${WAITING}`);
  else if (isFull) warnings.unshift(`${fullDiskText(folder)}, or within 1 MiB of it. Free some space there.`);
  return warnings;
}
