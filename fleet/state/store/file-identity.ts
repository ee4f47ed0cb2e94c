import { statSync, writeFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { DatabaseSync } from 'node:sqlite';
import { tablesOf } from '../../../lib/support/database.ts';

/** In the table `replica`. Its `file` is the ID of the file in which the store last led. */
export const PROVENANCE_KEY = 'provenance/1';

/** A rename and a reboot keep this, and a copy changes it. The time is in it since inode numbers are used again. */
export function fileIdOf(path: string): string {
  const { ino, birthtimeNs } = statSync(path, { bigint: true });
  return `${ino}-${birthtimeNs}`;
}

/** A store that was rebuilt from the file in which it last led is no copy. */
export function passOnFileId(damaged: string, rebuilt: string): void {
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

/** An empty file, which says that the store was found unusable. What is there next may be older, even in the same file. */
export function outdatedMark(path: string): string {
  return join(dirname(path), `.${basename(path)}.outdated`);
}

export function markOutdated(path: string): void {
  writeFileSync(outdatedMark(path), '', { flag: 'a', mode: 0o600 });
}
