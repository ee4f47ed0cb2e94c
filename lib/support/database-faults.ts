import { dirname } from 'node:path';
import { codeOf, EdgetideError, messageOf } from '../model/errors.ts';

// SQLite's result codes. The low byte of an extended code is its primary code.
const BUSY = 5;
const IO_ERROR = 10;
const CORRUPT = 11;
const FULL = 13;
const NOT_A_DATABASE = 26;
/** A read failed, met the end of a file that was cut, or met a corrupt file system. */
const UNREADABLE = [266, 522, 8458];

export class DatabaseInUse extends EdgetideError {
  constructor(path: string) {
    const problem = `Another Edgetide process is using ${dirname(path)}.`;
    super('conflict', problem, 'Stop it, or give this one its own data directory.');
  }
}

/** A database that is missing, empty, cut or corrupt. Its file and its write-ahead log are as they were found. */
export class DatabaseDamaged extends EdgetideError {
  readonly path: string;
  /** What is wrong with the file, such as "it is empty". */
  readonly finding: string;

  constructor(path: string, finding: string, remedy = 'It was left as it is. Put back a copy of it.') {
    super('unavailable', `Cannot open ${path}: ${finding}.`, remedy);
    this.path = path;
    this.finding = finding;
  }
}

function resultCode(error: unknown): number {
  return (error as { errcode?: number } | undefined)?.errcode ?? 0;
}

/** Whether the error shows that stored bytes are bad. SQLite has no checksums, so some show only as broken JSON. */
export function isDamage(error: unknown): boolean {
  const code = resultCode(error);
  if ([CORRUPT, NOT_A_DATABASE].includes(code & 0xff) || UNREADABLE.includes(code)) return true;
  return error instanceof SyntaxError || (code !== 0 && messageOf(error) === 'malformed JSON');
}

/** Whether the disk refused a write, as it does when it is full, over its quota or failing. */
export function isDiskFault(error: unknown): boolean {
  return isDiskFull(error) || ((resultCode(error) & 0xff) === IO_ERROR && !isDamage(error));
}

export function isDiskFull(error: unknown): boolean {
  return resultCode(error) === FULL || ['ENOSPC', 'EDQUOT'].includes(codeOf(error) ?? '');
}

export function openingError(error: unknown, path: string): EdgetideError {
  if (error instanceof EdgetideError) return error;
  if ((resultCode(error) & 0xff) === BUSY) return new DatabaseInUse(path);
  if (isDamage(error)) return new DatabaseDamaged(path, `it is damaged (${messageOf(error)})`);
  if (isDiskFull(error)) {
    const problem = `Cannot create or upgrade ${path}: the disk of ${dirname(path)} is full.`;
    return new EdgetideError('unavailable', problem, 'Free some space there. Nothing was lost.');
  }
  const remedy = 'Check that the data directory is writable, or use another directory.';
  return new EdgetideError('unavailable', `Cannot open ${path}: ${messageOf(error)}.`, remedy);
}
