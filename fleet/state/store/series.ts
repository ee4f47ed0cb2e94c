import type { HistoryTables } from './history-tables.ts';

/** The number of every seed that was stored before seeds had numbers. */
export const UNNUMBERED_SEED = 1;

/**
 * Format 11 gives each service, site and unit a number, and stores an interval's demand and supply in one row, which
 * together take under half the space. A row with no `interval` has supply alone.
 *
 * Earlier formats did not mark seeded samples. A count is known to be seeded if no supply was stored beside it, and it
 * is either older than its service, or from a time when this store, being the only one, would have stored supply.
 * Pages of seeds in etcd are copied again, which marks their samples too.
 */
export const SERIES_SQL: string = `
  CREATE TABLE series (
    id INTEGER PRIMARY KEY, service TEXT NOT NULL, site TEXT NOT NULL, cpu INTEGER NOT NULL,
    seed INTEGER NOT NULL DEFAULT ${UNNUMBERED_SEED}, UNIQUE (service, site, cpu)) STRICT;
  INSERT INTO series (service, site, cpu) SELECT service, site, cpu FROM samples UNION SELECT service, site, cpu FROM supply;
  ALTER TABLE samples RENAME TO counts;
  CREATE TABLE samples (
    series INTEGER NOT NULL, time INTEGER NOT NULL, interval REAL, demand REAL, seeded INTEGER NOT NULL DEFAULT 0,
    ready INTEGER, desired INTEGER, capacity REAL, forecast REAL,
    PRIMARY KEY (series, time)) STRICT, WITHOUT ROWID;
  WITH known AS MATERIALIZED (
    SELECT *, (SELECT time FROM revisions WHERE service = series.service AND revision = 1) AS applied,
      (SELECT min(time) FROM supply WHERE service = series.service AND site = series.site
        AND NOT EXISTS (SELECT 1 FROM replica WHERE key = 'membership/1')) AS supplied
    FROM series)
  INSERT INTO samples SELECT id, counts.time, interval, demand,
      demand IS NOT NULL AND ready IS NULL AND (counts.time + interval * 1000 <= applied OR counts.time > supplied) IS TRUE,
      ready, desired, capacity, forecast
    FROM known CROSS JOIN counts USING (service, site, cpu) LEFT JOIN supply USING (service, site, cpu, time);
  INSERT OR IGNORE INTO samples SELECT id, time, NULL, NULL, 0, ready, desired, capacity, forecast
    FROM supply JOIN series USING (service, site, cpu);
  DROP TABLE counts;
  DROP TABLE supply;
  DELETE FROM replica WHERE key LIKE 'store/demand/seed/%';`;

export type SeriesKey = { service: string; site: string; cpu: number };

const BY_KEY = 'FROM series WHERE service = :service AND site = :site AND cpu = :cpu';
/** A condition on `samples`, which takes a `SeriesKey`. */
export const IN_SERIES: string = `series = (SELECT id ${BY_KEY})`;

/** Adds the series if it is new. `seed` is the number of its newest seed. */
export function seriesOf({ statement }: HistoryTables, key: SeriesKey): { id: number; seed: number } {
  const row =
    statement(`SELECT id, seed ${BY_KEY}`).get(key) ??
    statement('INSERT INTO series (service, site, cpu) VALUES (:service, :site, :cpu) RETURNING id, seed').get(key);
  return row as { id: number; seed: number };
}
