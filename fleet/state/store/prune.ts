import type { HistoryTables, Values } from './history-tables.ts';

/** Each batch holds up the event loop, and so DNS, for a few milliseconds. */
export const ROWS_PER_BATCH = 500;
export const MOST_REVISIONS = 100;

// A revision holds up to 128 KiB. A service's newest always stays, so that its numbers never start again.
const OLD_REVISIONS = `DELETE FROM revisions WHERE rowid IN (
  SELECT revisions.rowid FROM revisions
  JOIN (SELECT service, max(revision) AS newest FROM revisions GROUP BY service) USING (service)
  WHERE revision < newest AND (time < :before OR revision <= newest - ${MOST_REVISIONS}) LIMIT 20)`;

function oldInSeries(table: string, series: string): string {
  return `DELETE FROM ${table} WHERE ${series} AND time IN (
    SELECT time FROM ${table} WHERE ${series} AND time < :before LIMIT ${ROWS_PER_BATCH})`;
}

// Spans have no index by time alone, which would double their size, so this hops from one series to the next.
const NEXT_SPANS = `SELECT service, site FROM spans
  WHERE (service, site, time) > (:service, :site, ${Number.MAX_SAFE_INTEGER}) ORDER BY service, site LIMIT 1`;

/** Deletes what is older than `before`, one small batch for each step of the generator. */
export function* prune(tables: HistoryTables, before: number): Generator<void> {
  function* repeat(sql: string, values: Values = {}): Generator<void> {
    while (tables.attempt(() => tables.statement(sql).run({ ...values, before }).changes)) yield;
  }
  for (const table of ['decisions', 'deploys', 'predictor_state']) {
    const old = `SELECT rowid FROM ${table} WHERE time < :before LIMIT ${ROWS_PER_BATCH}`;
    yield* repeat(`DELETE FROM ${table} WHERE rowid IN (${old})`);
  }
  yield* repeat(OLD_REVISIONS);
  for (const series of tables.rows('SELECT id FROM series'))
    yield* repeat(oldInSeries('samples', 'series = :id'), series);
  for (let [next] = tables.rows(NEXT_SPANS, { service: '', site: '' }); next; [next] = tables.rows(NEXT_SPANS, next)) {
    yield* repeat(oldInSeries('spans', 'service = :service AND site = :site'), next);
  }
}
