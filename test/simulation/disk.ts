import { mkdirSync } from 'node:fs';
import { dirname } from 'node:path';
import { DatabaseSync } from 'node:sqlite';

const SQLITE_FULL = 13;
const disks = new Map<string, Disk>();
const diskOf = new WeakMap<DatabaseSync, Disk | undefined>();

/** A data directory whose real SQLite files can run out of space, and lose their process. */
export class Disk {
  readonly path: string;
  isFull = false;
  readonly #databases = new Set<DatabaseSync>();
  /** The rows that each database had changed as a transaction began on the full disk. */
  readonly #changesAtBegin = new Map<DatabaseSync, unknown>();
  readonly #onRefusal: () => void;

  constructor(path: string, onRefusal: () => void) {
    this.path = path;
    this.#onRefusal = onRefusal;
    mkdirSync(path);
    disks.set(path, this);
  }

  /** As when its process is killed: what was committed stays, and the rest is lost. */
  closeFiles(): void {
    for (const database of this.#databases) if (database.isOpen) database.close();
    this.#databases.clear();
  }

  unmount(): void {
    this.closeFiles();
    disks.delete(this.path);
  }

  /** The stores write nothing before a commit, so that is where a full disk shows. SQLite then rolls back. */
  beforeExec(database: DatabaseSync, sql: string): void {
    this.#databases.add(database);
    if (!this.isFull) return;
    const changes = () => database.prepare('SELECT total_changes() AS count').get().count;
    if (sql.startsWith('BEGIN')) this.#changesAtBegin.set(database, changes());
    if (sql !== 'COMMIT' || this.#changesAtBegin.get(database) === changes()) return;
    database.exec('ROLLBACK');
    this.#onRefusal();
    throw Object.assign(new Error('database or disk is full'), { errcode: SQLITE_FULL });
  }
}

const { exec } = DatabaseSync.prototype;
DatabaseSync.prototype.exec = function (sql) {
  if (!diskOf.has(this)) diskOf.set(this, disks.get(dirname(this.location() ?? '')));
  diskOf.get(this)?.beforeExec(this, sql);
  exec.call(this, sql);
};
