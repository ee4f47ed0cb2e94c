import { closeSync, mkdirSync, openSync, statSync } from 'node:fs';
import { dirname } from 'node:path';
import { DatabaseSync, type StatementSync } from 'node:sqlite';
import { EdgetideError, messageOf } from '../model/errors.ts';

const SQLITE_BUSY = 5;

export class DatabaseInUse extends EdgetideError {
  constructor(path: string) {
    const problem = `Another Edgetide process is using ${dirname(path)}.`;
    super('conflict', problem, 'Stop it, or give this one its own data directory.');
  }
}

/**
 * Opens a database for this process alone, and brings it to the newest format. The format's version is the number
 * of `migrations` applied, so a released entry is never edited: add another.
 */
export function openDatabase(path: string, migrations: readonly string[]): DatabaseSync {
  let database: DatabaseSync | undefined;
  try {
    mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
    // It holds tokens. Only a new file is opened here: closing any descriptor drops the process's locks on it.
    if (!statSync(path, { throwIfNoEntry: false })) closeSync(openSync(path, 'a', 0o600));
    database = new DatabaseSync(path);
    // The exclusive lock doubles as the guard against a second process, and the kernel frees it after a crash.
    database.exec('PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL');
    // A secret that has been removed must not linger in a free page.
    database.exec('PRAGMA secure_delete = ON');
    migrate(database, path, migrations);
    return database;
  } catch (error) {
    database?.close();
    throw explain(error, path);
  }
}

function migrate(database: DatabaseSync, path: string, migrations: readonly string[]): void {
  inTransaction(database, () => {
    const version = Number(database.prepare('PRAGMA user_version').get()?.user_version);
    if (version > migrations.length) {
      throw new EdgetideError(
        'conflict',
        `${path} has format ${version}, and this Edgetide reads up to ${migrations.length}.`,
        'Upgrade Edgetide, or use another data directory.',
      );
    }
    for (const migration of migrations.slice(version)) database.exec(migration);
    database.exec(`PRAGMA user_version = ${migrations.length}`);
  });
}

function explain(error: unknown, path: string): EdgetideError {
  if (error instanceof EdgetideError) return error;
  if ((error as { errcode?: number }).errcode === SQLITE_BUSY) {
    return new DatabaseInUse(path);
  }
  const remedy = 'Check that the data directory is writable and the file is whole, or use another directory.';
  return new EdgetideError('unavailable', `Cannot open ${path}: ${messageOf(error)}.`, remedy);
}

export function inTransaction<Result>(database: DatabaseSync, work: () => Result): Result {
  database.exec('BEGIN IMMEDIATE');
  try {
    const result = work();
    database.exec('COMMIT');
    return result;
  } catch (error) {
    // A full disk makes SQLite roll back by itself.
    if (database.isTransaction) database.exec('ROLLBACK');
    throw error;
  }
}

/** Prepares each statement once. */
export function statementCache(database: DatabaseSync): (sql: string) => StatementSync {
  const statements = new Map<string, StatementSync>();
  return (sql) => {
    const statement = statements.get(sql) ?? database.prepare(sql);
    statements.set(sql, statement);
    return statement;
  };
}
