import type { DatabaseSync } from 'node:sqlite';

/** Each batch holds up the event loop, and so DNS, for a few milliseconds. */
export const ROWS_PER_BATCH = 500;
export const MOST_REVISIONS = 100;

// A revision holds up to 128 KiB. A service's newest always stays, so that its numbers never start again.
const OLD_REVISIONS = `DELETE FROM revisions WHERE rowid IN (
  SELECT revisions.rowid FROM revisions
  JOIN (SELECT service, max(revision) AS newest FROM revisions GROUP BY service) USING (service)
  WHERE revision < newest AND (time < :before OR revision <= newest - ${MOST_REVISIONS}) LIMIT 20)`;

function oldInSeries(table: string): string {
  const series = 'service = :service AND site = :site';
  return `DELETE FROM ${table} WHERE ${series} AND time IN (
    SELECT time FROM ${table} WHERE ${series} AND time < :before LIMIT ${ROWS_PER_BATCH})`;
}

/** These tables have no index by time alone, which would double their size, so this hops from one series to the next. */
function nextSeries(table: string): string {
  return `SELECT service, site FROM ${table}
    WHERE (service, site, time) > (:service, :site, ${Number.MAX_SAFE_INTEGER}) ORDER BY service, site LIMIT 1`;
}

/** Deletes what is older than `before`, one small batch for each step of the generator. */
export function* prune(database: DatabaseSync, before: number): Generator<void> {
  function* repeat(sql: string, values: object = {}): Generator<void> {
    while (database.prepare(sql).run({ ...values, before }).changes > 0) yield;
  }
  for (const table of ['decisions', 'deploys', 'predictor_state']) {
    const old = `SELECT rowid FROM ${table} WHERE time < :before LIMIT ${ROWS_PER_BATCH}`;
    yield* repeat(`DELETE FROM ${table} WHERE rowid IN (${old})`);
  }
  yield* repeat(OLD_REVISIONS);
  for (const table of ['samples', 'supply', 'spans']) {
    const next = database.prepare(nextSeries(table));
    for (let series = next.get({ service: '', site: '' }); series; series = next.get(series)) {
      yield* repeat(oldInSeries(table), series);
    }
  }
}
