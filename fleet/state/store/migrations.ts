import { jsonTableSql } from '../../../lib/support/json-table.ts';

/** A query must repeat this condition to use the index `decisions_that_change`. */
export const IS_CHANGE = "decision ->> 'before' <> decision ->> 'after'";

// A span's `time` is its end, so that it is pruned only once all of it is old.
const CYCLES_SQL = `
  CREATE TABLE supply (
    service TEXT NOT NULL, site TEXT NOT NULL, time INTEGER NOT NULL,
    ready INTEGER NOT NULL, desired INTEGER NOT NULL, capacity REAL NOT NULL, forecast REAL,
    PRIMARY KEY (service, site, time)) STRICT, WITHOUT ROWID;
  CREATE TABLE spans (
    service TEXT NOT NULL, site TEXT NOT NULL, time INTEGER NOT NULL, id TEXT NOT NULL, stage TEXT NOT NULL,
    since INTEGER NOT NULL, host TEXT NOT NULL, build TEXT NOT NULL, reason TEXT,
    PRIMARY KEY (service, site, time, id, stage)) STRICT, WITHOUT ROWID;
  CREATE INDEX decisions_that_change ON decisions (service, site, time) WHERE ${IS_CHANGE};`;

// One instance can be stopped, taken back and stopped again within a millisecond, so `turn` numbers its actions there.
const ACTIONS_SQL = `
  CREATE TABLE actions (
    service TEXT NOT NULL, site TEXT NOT NULL, time INTEGER NOT NULL, id TEXT NOT NULL, turn INTEGER NOT NULL,
    kind TEXT NOT NULL, host TEXT NOT NULL, cause TEXT NOT NULL, decided INTEGER,
    PRIMARY KEY (service, site, time, id, turn)) STRICT, WITHOUT ROWID;`;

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
const SERIES_SQL = `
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

/** A column `msN` counts the responses that took at most N ms, and are in no earlier column. A zero takes one byte. */
function responseTableSql(table: string): string {
  const bounds = [1, 2, 5, 10, 20, 50, 100, 200, 500, 1000, 2000, 5000, 10_000, 30_000, 60_000];
  const columns = ['series', 'time', 'errors', ...bounds.map((bound) => `ms${bound}`), 'slower'];
  return `CREATE TABLE ${table} (${columns.map((name) => `${name} INTEGER NOT NULL`).join(', ')},
    PRIMARY KEY (series, time)) STRICT, WITHOUT ROWID;`;
}

/** One entry for each format of fleet.db. A released entry is never edited. */
export const MIGRATIONS: readonly string[] = [
  `${['services', 'hosts', 'targets', 'instances'].map(jsonTableSql).join('')}
   CREATE TABLE revisions (
     service TEXT NOT NULL, revision INTEGER NOT NULL, time INTEGER NOT NULL, definition TEXT NOT NULL,
     PRIMARY KEY (service, revision)) STRICT;
   CREATE TABLE samples (
     service TEXT NOT NULL, site TEXT NOT NULL, time INTEGER NOT NULL, interval REAL NOT NULL, demand REAL,
     PRIMARY KEY (service, site, time)) STRICT, WITHOUT ROWID;
   CREATE TABLE decisions (
     service TEXT NOT NULL, site TEXT NOT NULL, time INTEGER NOT NULL, decision TEXT NOT NULL) STRICT;
   CREATE INDEX decisions_by_service ON decisions (service, site);
   CREATE TABLE predictor_state (key TEXT PRIMARY KEY, time INTEGER NOT NULL, state TEXT NOT NULL) STRICT;`,
  `${jsonTableSql('registries')}
   CREATE TABLE deploys (
     id TEXT PRIMARY KEY, service TEXT NOT NULL, site TEXT NOT NULL, time INTEGER NOT NULL, deploy TEXT NOT NULL) STRICT;
   CREATE INDEX deploys_by_service ON deploys (service, site);`,
  jsonTableSql('ssh_keys'),
  jsonTableSql('secrets'),
  'CREATE INDEX decisions_by_time ON decisions (time); CREATE INDEX deploys_by_time ON deploys (time);',
  CYCLES_SQL,
  ['profiles', 'host_notes'].map(jsonTableSql).join(''),
  ['records', 'certificates', 'acme_accounts'].map(jsonTableSql).join(''),
  ['samples', 'supply'].map((table) => `ALTER TABLE ${table} ADD COLUMN cpu INTEGER NOT NULL DEFAULT 0;`).join(''),
  jsonTableSql('replica'),
  // Decisions that are stored already count as folded, and so stay as they are. A history of over 35 days and 2 hours
  // was kept by a longer retention than the default, and the store does not know which.
  `${['volumes', 'settings', 'sites', 'name_servers'].map(jsonTableSql).join('')}
   INSERT INTO sites SELECT * FROM targets WHERE key = '@sites/1';
   INSERT INTO name_servers SELECT 'followers', value FROM targets WHERE key = '@name-servers/1';
   DELETE FROM targets WHERE key IN ('@sites/1', '@name-servers/1');
   ALTER TABLE decisions ADD COLUMN folded INTEGER NOT NULL DEFAULT 1;
   INSERT INTO replica SELECT 'retention/1', '{"days":null}'
     WHERE (SELECT max(time) - min(time) FROM samples) > 3031200000;
   ${SERIES_SQL}
   ${ACTIONS_SQL}`,
  ['responses', 'response_rollups'].map(responseTableSql).join(''),
];
