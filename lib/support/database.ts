import { randomBytes } from 'node:crypto';
import { existsSync, linkSync, mkdirSync, renameSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { DatabaseSync, type StatementSync } from 'node:sqlite';
import { codeOf, refuseConflict } from '../model/errors.ts';
import { DatabaseDamaged, isDiskFault, openingError } from './database-faults.ts';
import { jsonTableSql } from './json-table.ts';

export { DatabaseInUse } from './database-faults.ts';

/** What `setAside` adds to a file's name, before the time. */
export const ASIDE = '.damaged-';

/**
 * Opens a database for this process alone, and brings it to the newest format. The format's version is the number
 * of `migrations` applied, so a released entry is never edited: add another.
 *
 * It throws `DatabaseDamaged` if the file is empty, cut, corrupt, or gone from a folder that has had it. The tables in
 * `unchecked` are too large to read at each start, so their readers must expect damage. A database in the newest
 * format opens on a full disk.
 */
export function openDatabase(
  path: string,
  migrations: readonly string[],
  unchecked: readonly string[] = [],
): DatabaseSync {
  let database: DatabaseSync | undefined;
  try {
    createIfNew(path);
    checkReadOnly(path, unchecked);
    database = new DatabaseSync(path);
    // The exclusive lock doubles as the guard against a second process, and the kernel frees it after a crash.
    database.exec('PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL');
    // A secret that has been removed must not linger in a free page.
    database.exec('PRAGMA secure_delete = ON');
    checkTables(database, path, unchecked);
    migrate(database, path, migrations);
    // Set after the migrations, which may be large. From here on only a commit writes to the disk, and so can fail.
    database.exec('PRAGMA temp_store = MEMORY; PRAGMA cache_spill = OFF');
    finishOpening(database, path);
    return database;
  } catch (error) {
    database?.close();
    throw openingError(error, path);
  }
}

/** The path of an empty file that shows that the folder has had this database. */
function usedMarkPath(path: string): string {
  return join(dirname(path), `.${basename(path)}.used`);
}

function sizeOf(path: string): number | undefined {
  return statSync(path, { throwIfNoEntry: false })?.size;
}

/** SQLite takes an empty file for a new database and deletes its log, so this must come before SQLite opens it. */
function createIfNew(path: string): void {
  const size = sizeOf(path);
  if (size === 0) throw new DatabaseDamaged(path, 'it is empty');
  if (size !== undefined) return;
  if (existsSync(usedMarkPath(path)) || sizeOf(`${path}-wal`)) {
    throw new DatabaseDamaged(path, 'it is missing, though this folder has had one', 'Put it back.');
  }
  mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
  // The file gets its name only once it has a header, so no crash leaves an empty one. It will hold tokens.
  const draft = `${path}.new-${randomBytes(4).toString('hex')}`;
  try {
    writeFileSync(draft, '', { mode: 0o600 });
    const database = new DatabaseSync(draft);
    try {
      database.exec('PRAGMA journal_mode = WAL');
    } finally {
      database.close();
    }
    linkSync(draft, path);
  } catch (error) {
    // Another process created it first. The lock decides which of the two may use it.
    if (codeOf(error) !== 'EEXIST') throw error;
  } finally {
    rmSync(draft, { force: true });
  }
}

/**
 * Checks a database that has a log through a read-only connection. Closing a writable one would move the log into the
 * file, even a damaged one.
 */
function checkReadOnly(path: string, unchecked: readonly string[]): void {
  if (!sizeOf(`${path}-wal`)) return;
  const reader = new DatabaseSync(path, { readOnly: true });
  try {
    checkTables(reader, path, unchecked);
  } catch (error) {
    // A reader needs room for an index of the log. The connection that follows needs none, and checks again.
    if (!isDiskFault(error)) throw error;
  } finally {
    reader.close();
    rmSync(`${path}-shm`, { force: true });
  }
}

function checkTables(database: DatabaseSync, path: string, unchecked: readonly string[]): void {
  for (const table of tablesOf(database).filter((name) => !unchecked.includes(name))) {
    if (!isIntact(database, table)) throw new DatabaseDamaged(path, `its table of ${table} is damaged`);
  }
}

export function tablesOf(database: DatabaseSync): string[] {
  const rows = database.prepare("SELECT name FROM sqlite_schema WHERE type = 'table' ORDER BY rowid").all();
  return rows.map(({ name }) => String(name));
}

function isIntact(database: DatabaseSync, table: string): boolean {
  if (database.prepare(`PRAGMA quick_check("${table}")`).get()?.quick_check !== 'ok') return false;
  const isJson = database.prepare("SELECT 1 FROM sqlite_schema WHERE sql || ';' = ?").get(jsonTableSql(table));
  return !isJson || !database.prepare(`SELECT 1 FROM ${table} WHERE NOT json_valid(value)`).get();
}

export function formatOf(database: DatabaseSync): number {
  return Number(database.prepare('PRAGMA user_version').get()?.user_version);
}

function migrate(database: DatabaseSync, path: string, migrations: readonly string[]): void {
  inTransaction(database, () => {
    const version = formatOf(database);
    if (version > migrations.length) {
      refuseConflict(
        `${path} has format ${version}, and this Edgetide reads up to ${migrations.length}.`,
        'Upgrade Edgetide, or use another data directory.',
      );
    }
    if (version === migrations.length) return;
    for (const migration of migrations.slice(version)) database.exec(migration);
    database.exec(`PRAGMA user_version = ${migrations.length}`);
  });
}

/** Empties the log that a crash or a migration left, and marks the folder. On a full disk both wait for the next start. */
function finishOpening(database: DatabaseSync, path: string): void {
  try {
    emptyLog(database);
    writeFileSync(usedMarkPath(path), '', { flag: 'a', mode: 0o600 });
  } catch (error) {
    if (!isDiskFault(error)) throw error;
  }
}

/** Moves the write-ahead log into the file, which makes all that is committed outlast a power cut. */
export function emptyLog(database: DatabaseSync): void {
  database.exec('PRAGMA wal_checkpoint(TRUNCATE)');
}

/**
 * Leaves no trace of what was deleted from these tables, or replaced in them, in the file or its log. Call it outside
 * a transaction. It throws on a full disk.
 *
 * `secure_delete` alone misses the copies that stay behind when a row moves between pages, so the tables are written
 * afresh. They must be small.
 */
export function eraseRemoved(database: DatabaseSync, tables: readonly string[]): void {
  inTransaction(database, () => {
    for (const table of tables) {
      database.exec(`CREATE TEMP TABLE kept AS SELECT * FROM ${table};
        DELETE FROM ${table}; INSERT INTO ${table} SELECT * FROM kept; DROP TABLE kept`);
    }
  });
  emptyLog(database);
}

/**
 * Renames a database that no process has open, with its log, and puts `replacement` in its place. Without one,
 * `openDatabase` makes a new one. Returns the new name, or undefined if there was neither file.
 */
export function setAside(path: string, now: number, replacement?: string): string | undefined {
  const kept = asideName(path, now);
  // The file goes first, so that a crash in between never leaves it to be opened without its log.
  const suffixes = ['', '-wal'].filter((suffix) => existsSync(path + suffix));
  for (const suffix of suffixes) renameSync(path + suffix, kept + suffix);
  if (replacement) renameSync(replacement, path);
  else rmSync(usedMarkPath(path), { force: true });
  return suffixes.length > 0 ? kept : undefined;
}

export function asideName(path: string, now: number): string {
  return `${path}${ASIDE}${new Date(now).toISOString().replace(/[-:.]/g, '')}`;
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
