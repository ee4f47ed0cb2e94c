import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { DatabaseSync } from 'node:sqlite';
import { SYSTEM_CLOCK } from '../../../lib/support/clock.ts';
import { scratchDir } from '../../support/scratch.ts';

const read = (name) => readFileSync(join(import.meta.dirname, name), 'utf8');

/** It stands just after the fixtures' last row, since a store hides history from the future. */
export const CLOCK = { ...SYSTEM_CLOCK, now: () => 1_798_944_200_000 };

/** The keys that `edgetide etcd move` of 09ff41f wrote for the store of format 10. */
export const RELEASED_KEYS = Object.entries(JSON.parse(read('etcd.json'))).map(([key, value]) => ({ key, value }));

/** Returns a data directory with the store of that format, and the rows of each of its tables. */
export function oldStore(format) {
  const dataDir = scratchDir();
  const database = new DatabaseSync(join(dataDir, 'fleet.db'));
  database.exec(`BEGIN; ${read(`format-${format}.sql`)} COMMIT`);
  const tables = database.prepare("SELECT name FROM sqlite_schema WHERE type = 'table'").all();
  const rows = Object.fromEntries(tables.map(({ name }) => [name, database.prepare(`SELECT * FROM ${name}`).all()]));
  database.close();
  return { dataDir, rows };
}
