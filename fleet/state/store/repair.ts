import { chownSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { DatabaseSync } from 'node:sqlite';
import { refuseConflict } from '../../../lib/model/errors.ts';
import { formatOf, inTransaction, openDatabase, setAside, tablesOf } from '../../../lib/support/database.ts';
import { DatabaseDamaged, isDamage, isDiskFault, openingError } from '../../../lib/support/database-faults.ts';
import { HISTORY_TABLES, type Row, SERIES_TABLES } from './history-tables.ts';
import { MIGRATIONS } from './migrations.ts';

/** In the table `replica`. Its `file` is the ID of the file in which the store last led. */
export const PROVENANCE_KEY = 'provenance/1';

/** Tables that hold nothing that the owner asked for. Agents report their instances again. */
const EXPENDABLE = [...HISTORY_TABLES, 'series', 'revisions', 'profiles', 'host_notes', 'instances'];
const JSON_COLUMNS = ['value', 'definition', 'decision', 'deploy', 'state'];
const MOST_SLICES = 1000;
const SQLITE_CONSTRAINT = 19;

// A service's next revision is numbered from its newest row here, which may have been lost.
const RESTORE_REVISIONS = `INSERT OR IGNORE INTO revisions
  SELECT key, value ->> 'revision', :now, value -> 'service' FROM services`;

interface Repair {
  /** The new name of the damaged file, if there was one. */
  kept: string | undefined;
  /** The tables that lost rows. */
  lost: string[];
}

/** Opens the store. One that is too damaged to open is rebuilt first, unless that would lose more than history. */
export function openOrRepair(path: string): DatabaseSync {
  try {
    return openDatabase(path, MIGRATIONS, HISTORY_TABLES);
  } catch (error) {
    if (!(error instanceof DatabaseDamaged)) throw error;
    rebuild(error, false);
    return openDatabase(path, MIGRATIONS, HISTORY_TABLES);
  }
}

/** Checks all of a store that is not in use, and rebuilds it if it is damaged. With `force`, whatever that loses. */
export function repairStore(path: string, force: boolean): Repair | undefined {
  const damage = findDamage(path);
  return damage && rebuild(damage, force);
}

function findDamage(path: string): DatabaseDamaged | undefined {
  let database: DatabaseSync | undefined;
  try {
    database = openDatabase(path, MIGRATIONS);
    let isWhole = database.prepare('PRAGMA integrity_check(1)').get()?.integrity_check === 'ok';
    for (const table of tablesOf(database)) {
      for (const row of database.prepare(`SELECT * FROM ${table}`).iterate()) isWhole &&= hasValidJson(row);
    }
    return isWhole ? undefined : new DatabaseDamaged(path, 'it is damaged');
  } catch (error) {
    const explained = openingError(error, path);
    if (explained instanceof DatabaseDamaged) return explained;
    throw explained;
  } finally {
    database?.close();
  }
}

/** Copies every readable row to a new file, which takes the damaged one's place. The damaged one is only renamed. */
function rebuild({ path, finding }: DatabaseDamaged, force: boolean): Repair {
  const draft = `${path}.rebuilt`;
  const removeDraft = (): void => {
    for (const file of [draft, `${draft}-wal`, `${dirname(path)}/.fleet.db.rebuilt.used`])
      rmSync(file, { force: true });
  };
  removeDraft();
  try {
    const lost = copyReadable(path, draft);
    const missed = lost.filter((table) => !EXPENDABLE.includes(table));
    if (missed.length === 0) passOnFileId(path, draft);
    else writeFileSync(outdatedMark(path), '', { flag: 'a', mode: 0o600 });
    if (missed.length > 0 && !force) throw refusal(path, finding, missed);
    // Under sudo, the store is still for the account that owns the folder.
    const { uid, gid } = statSync(dirname(path));
    if (process.getuid?.() === 0) chownSync(draft, uid, gid);
    return { kept: setAside(path, Date.now(), draft), lost };
  } catch (error) {
    if (!isDiskFault(error)) throw error;
    const remedy = `It was left as it is. To rebuild it, make room for a copy of it in ${dirname(path)}.`;
    throw new DatabaseDamaged(path, finding, remedy);
  } finally {
    removeDraft();
  }
}

function refusal(path: string, finding: string, missed: string[]): DatabaseDamaged {
  const lost =
    missed.includes('services') && missed.includes('hosts')
      ? 'its services and hosts'
      : `some of its ${missed.join(', ')}`;
  const remedy =
    `Nothing was changed, and instances keep running. Restore a backup into an empty directory, or put the file back; ` +
    `if that is an older copy, first move ${path}-wal aside. ` +
    `To go on without ${lost}, run \`edgetide repair --force --data-dir ${dirname(path)}\`, and apply any lost service before you add its hosts again.`;
  return new DatabaseDamaged(path, finding, remedy);
}

/** Returns the tables that lost rows. The copy keeps the store's format, and is migrated when it is next opened. */
function copyReadable(path: string, draft: string): string[] {
  let source: DatabaseSync | undefined;
  let target: DatabaseSync | undefined;
  try {
    if (statSync(path, { throwIfNoEntry: false })?.size)
      source = new DatabaseSync(path, { readOnly: true, defensive: false });
    const format = source && readableFormat(source);
    if (format && format > MIGRATIONS.length) {
      const problem = `${path} is damaged, and has the newer format ${format}.`;
      refuseConflict(problem, 'Upgrade Edgetide.');
    }
    const copy = openDatabase(draft, MIGRATIONS.slice(0, format));
    target = copy;
    // The copy may be larger than memory.
    copy.exec('PRAGMA cache_spill = ON');
    return inTransaction(copy, () => {
      const tables = tablesOf(copy);
      const lost = tables.filter((table) => !source || !format || !copyTable(source, copy, table));
      copy.prepare(RESTORE_REVISIONS).run({ now: Date.now() });
      // A lost series' number may be given to another, which must not inherit its rows.
      for (const table of tables.includes('series') ? SERIES_TABLES : [])
        if (tables.includes(table)) copy.exec(`DELETE FROM ${table} WHERE series NOT IN (SELECT id FROM series)`);
      return lost;
    });
  } finally {
    // This must not be left to `close`, which ignores a full disk.
    try {
      target?.exec('PRAGMA wal_checkpoint(TRUNCATE)');
    } finally {
      target?.close();
      source?.close();
      rmSync(`${path}-shm`, { force: true });
      if (statSync(`${path}-wal`, { throwIfNoEntry: false })?.size === 0) rmSync(`${path}-wal`);
    }
  }
}

function readableFormat(source: DatabaseSync): number | undefined {
  try {
    // Without this, SQLite reads nothing of a file that is shorter than its header says.
    source.exec('PRAGMA writable_schema = ON');
    tablesOf(source);
    return formatOf(source) || undefined;
  } catch (error) {
    if (isDamage(error)) return undefined;
    throw error;
  }
}

function hasValidJson(row: Row): boolean {
  try {
    for (const column of JSON_COLUMNS) if (column in row) JSON.parse(String(row[column]));
    return true;
  } catch {
    return false;
  }
}

/** Returns whether every row was read. A scan ends at a bad page, so a slice that has one is read from both ends. */
function copyTable(source: DatabaseSync, target: DatabaseSync, table: string): boolean {
  if (!tablesOf(source).includes(table)) return false;
  const hasRowid = !target.prepare('SELECT wr FROM pragma_table_list(?)').get(table)?.wr;
  const info = target.prepare('SELECT name, pk FROM pragma_table_info(?)').all(table);
  const key = hasRowid ? ['rowid'] : info.filter(({ pk }) => pk).map(({ name }) => String(name));
  const columns = [...(hasRowid && table !== 'series' ? ['rowid'] : []), ...info.map(({ name }) => String(name))];
  const insert = target.prepare(`INSERT INTO ${table} (${columns}) VALUES (${columns.map(() => '?')})`);
  let isWhole = true;

  function scan(slice: string, order: 'ASC' | 'DESC'): boolean {
    const sql = `SELECT ${columns} FROM ${table} NOT INDEXED WHERE ${slice} ORDER BY ${key.map((name) => `${name} ${order}`)}`;
    try {
      for (const row of source.prepare(sql).iterate()) isWhole = add(row) && isWhole;
      return true;
    } catch (error) {
      // Bytes that are no row may also read as a number that is out of range.
      if (!isDamage(error) && !(error instanceof RangeError)) throw error;
      isWhole = false;
      return false;
    }
  }

  function add(row: Row): boolean {
    if (!hasValidJson(row)) return false;
    try {
      insert.run(...Object.values(row));
      return true;
    } catch (error) {
      if ((((error as { errcode?: number }).errcode ?? 0) & 0xff) === SQLITE_CONSTRAINT) return false;
      throw error;
    }
  }

  for (const slice of slicesOf(source, table, key[0] ?? 'rowid')) if (!scan(slice, 'ASC')) scan(slice, 'DESC');
  return isWhole;
}

/** Conditions that together cover a table, by ranges of the first column of its key if that is a number. */
function slicesOf(source: DatabaseSync, table: string, column: string): string[] {
  try {
    const end = (which: string): unknown =>
      source.prepare(`SELECT ${which}(${column}) AS found FROM ${table}`).get()?.found;
    const [least, most] = [end('min'), end('max')];
    if (typeof least !== 'number' || typeof most !== 'number' || !EXPENDABLE.includes(table)) return ['true'];
    const step = Math.ceil((most - least + 1) / MOST_SLICES);
    const starts = Array.from({ length: Math.ceil((most - least + 1) / step) }, (_, index) => least + index * step);
    return starts.map((start) => `${column} >= ${start} AND ${column} < ${start + step}`);
  } catch (error) {
    if (isDamage(error) || error instanceof RangeError) return ['true'];
    throw error;
  }
}

/** An ID that survives a rename and a reboot, but not a copy. It has the time, since inode numbers are reused. */
export function fileIdOf(path: string): string {
  const { ino, birthtimeNs } = statSync(path, { bigint: true });
  return `${ino}-${birthtimeNs}`;
}

/** Keeps a rebuilt store from being taken for a copy of the damaged one. */
function passOnFileId(damaged: string, rebuilt: string): void {
  const database = new DatabaseSync(rebuilt);
  try {
    if (!tablesOf(database).includes('replica')) return;
    database
      .prepare("UPDATE replica SET value = json_set(value, '$.file', ?) WHERE key = ? AND value ->> 'file' = ?")
      .run(fileIdOf(rebuilt), PROVENANCE_KEY, fileIdOf(damaged));
  } finally {
    database.close();
  }
}

/** The path of an empty file that marks the store as unusable, so that its replacement is treated as a restored copy. */
export function outdatedMark(path: string): string {
  return join(dirname(path), `.${basename(path)}.outdated`);
}
