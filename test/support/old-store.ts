import { join } from 'node:path';
import { MIGRATIONS } from '../../fleet/state/store/migrations.ts';
import { openDatabase } from '../../lib/support/database.ts';
import { guestService } from './samples.ts';
import { scratchDir } from './scratch.ts';

/** A data directory with a store of format 10, as its orchestrator wrote it. Only observed counts had supply. */
export function formatTenStore({ appliedAt, observed, seeded = [] }) {
  const dataDir = scratchDir();
  const database = openDatabase(join(dataDir, 'fleet.db'), MIGRATIONS.slice(0, 10));
  const run = (sql, ...values) => database.prepare(sql).run(...values);
  const service = guestService();
  run("INSERT INTO services VALUES ('web', ?)", JSON.stringify({ service, revision: 1 }));
  run("INSERT INTO revisions VALUES ('web', 1, ?, ?)", appliedAt, JSON.stringify(service));
  for (const time of seeded) run("INSERT INTO samples VALUES ('web', 'default', ?, 30, 999, 0)", time);
  for (const time of observed) {
    const decision = { service: 'web', site: 'default', time, before: 1, after: 1, reason: 'As stored.' };
    run("INSERT INTO samples VALUES ('web', 'default', ?, 30, 7, 0)", time);
    run("INSERT INTO supply VALUES ('web', 'default', ?, 1, 2, 20, 6.5, 0)", time);
    run("INSERT INTO decisions VALUES ('web', 'default', ?, ?)", time, JSON.stringify(decision));
  }
  database.close();
  return dataDir;
}
