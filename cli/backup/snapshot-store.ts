import { closeSync, copyFileSync, openSync, readSync, rmSync, statSync } from 'node:fs';
import { DatabaseSync } from 'node:sqlite';
import { EdgetideError, messageOf } from '../../lib/model/errors.ts';
import { unlessMissing } from '../support/private-file.ts';

const WAL_HEADER_BYTES = 32;
const ATTEMPTS = 20;
const SQLITE_DAMAGE = [11, 26];

/**
 * Writes the store as it was at one moment to `target`, and returns its format. Never call it in the process that has
 * the store open: closing a file drops that process's lock on it.
 *
 * An orchestrator locks every other connection out, so this copies the file and then its write-ahead log. The file
 * changes only by pages from the log, and these stay there until the log starts again with a new header. So if the
 * header is the same afterwards, SQLite's recovery mends whatever changed during the copy.
 */
export function snapshotStore(source: string, target: string): number {
  const copy = `${target}.copy`;
  try {
    for (let attempt = 0; attempt < ATTEMPTS; attempt++) {
      const before = generationOf(source);
      copyFileSync(source, copy);
      rmSync(`${copy}-wal`, { force: true });
      unlessMissing(() => copyFileSync(`${source}-wal`, `${copy}-wal`));
      if (generationOf(source) === before) return compact(copy, target, source);
    }
  } finally {
    for (const suffix of ['', '-wal', '-shm']) rmSync(copy + suffix, { force: true });
  }
  const remedy = 'Back up to a faster disk, or stop the orchestrator first.';
  throw new EdgetideError('unavailable', `${source} changes faster than it can be copied.`, remedy);
}

/**
 * Returns a value that changes when the log restarts. Without a log, it is the file's time, which any writer changes.
 */
function generationOf(source: string): string {
  const header = unlessMissing(() => {
    const [log, bytes] = [openSync(`${source}-wal`, 'r'), Buffer.alloc(WAL_HEADER_BYTES)];
    try {
      return bytes.toString('hex', 0, readSync(log, bytes));
    } finally {
      closeSync(log);
    }
  });
  return header || String(statSync(source, { bigint: true }).mtimeNs);
}

function compact(copy: string, target: string, source: string): number {
  const remedy = 'Keep your earlier backups. Stop the orchestrator and run `edgetide repair`, or restore one.';
  const damaged = (detail: unknown): EdgetideError =>
    new EdgetideError('invalid', `${source} is damaged: ${detail}.`, remedy);
  const database = new DatabaseSync(copy);
  try {
    const verdict = database.prepare('PRAGMA quick_check(1)').get()?.quick_check;
    if (verdict !== 'ok') throw damaged(verdict);
    const format = Number(database.prepare('PRAGMA user_version').get()?.user_version);
    // A file that was cut to nothing passes SQLite's check.
    if (format === 0) throw damaged('it is empty');
    database.prepare('VACUUM INTO ?').run(target);
    return format;
  } catch (error) {
    throw SQLITE_DAMAGE.includes((error as { errcode?: number }).errcode ?? 0) ? damaged(messageOf(error)) : error;
  } finally {
    database.close();
  }
}
