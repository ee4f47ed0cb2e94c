import type { DatabaseSync, SQLInputValue, SQLOutputValue, StatementSync } from 'node:sqlite';
import type { ServiceSite } from '../../../lib/model/events.ts';
import { statementCache } from '../../../lib/support/database.ts';
import { isDamage } from '../../../lib/support/database-faults.ts';
import type { Batch } from './batch.ts';

type SeriesKey = { service: string; site: string; cpu: number };

export const BY_KEY = 'FROM series WHERE service = :service AND site = :site AND cpu = :cpu';
/** A condition on one of `SERIES_TABLES`, which takes a `SeriesKey`. */
export const IN_SERIES: string = `series = (SELECT id ${BY_KEY})`;

/** The tables whose key is a series and a time. */
export const SERIES_TABLES: string[] = ['samples', 'responses', 'response_rollups'];

/** These are too large to check at each start. `supply` is in stores of format 6 to 10. */
export const HISTORY_TABLES: string[] = [
  ...SERIES_TABLES,
  'supply',
  'decisions',
  'deploys',
  'spans',
  'actions',
  'predictor_state',
];

export type Row = Record<string, SQLOutputValue>;
type Values = Record<string, SQLInputValue>;

/** Runs every statement on the tables of history, so that a corrupt page loses only its own rows. */
export class HistoryTables {
  isDamaged = false;
  /** Rows from before this time are final. It keeps a clock that is behind from writing over real history. */
  finalBefore = 0;
  /** For use within `write` and `attempt`. */
  readonly statement: (sql: string) => StatementSync;
  /** Whether a service now scales on CPU, or did when it was deleted. */
  readonly isCpu: (service: string) => boolean;
  readonly #database: DatabaseSync;
  readonly #batch: Batch;
  readonly #onDamage: () => void;

  constructor(database: DatabaseSync, batch: Batch, isCpu: (service: string) => boolean, onDamage: () => void) {
    this.isCpu = isCpu;
    this.#database = database;
    this.#batch = batch;
    this.#onDamage = onDamage;
    this.statement = statementCache(database);
  }

  /** Returns the rows that come before any bad page. */
  rows(sql: string, values: Values = {}): Row[] {
    const statement = this.statement(sql);
    const all = this.attempt(() => statement.all(values));
    if (all) return all;
    const rows: Row[] = [];
    this.attempt(() => {
      for (const row of statement.iterate(values)) rows.push(row);
    });
    return rows;
  }

  /** As `rows`, for a query of one column of JSON. A row that does not parse is left out. */
  parsed<Value>(sql: string, values: Values): Value[] {
    return this.rows(sql, values).flatMap(
      (row) => this.attempt(() => [JSON.parse(String(Object.values(row)[0]))]) ?? [],
    );
  }

  /** As `Batch.write`. A write that meets a bad page is dropped. */
  write(write: () => void, row?: string): void {
    this.attempt(() => this.#batch.write(write, row));
  }

  /** As `write`, for one statement. */
  run(sql: string, values: SQLInputValue[], row?: string): void {
    this.write(() => this.statement(sql).run(...values), row);
  }

  seriesKey({ service, site }: ServiceSite, cpu: boolean = this.isCpu(service)): SeriesKey {
    return { service, site, cpu: Number(cpu) };
  }

  /** For use within `write`. Adds the series if it is new. `seed` is the number of its newest seed. */
  series(key: SeriesKey): { id: number; seed: number } {
    const add = 'INSERT INTO series (service, site, cpu) VALUES (:service, :site, :cpu) RETURNING id, seed';
    const row = this.statement(`SELECT id, seed ${BY_KEY}`).get(key) ?? this.statement(add).get(key);
    return row as { id: number; seed: number };
  }

  /** Returns undefined if the work meets damage. In a command's own transaction it throws, so that the command fails. */
  attempt<Result>(work: () => Result): Result | undefined {
    try {
      return work();
    } catch (error) {
      if (!isDamage(error)) throw error;
      if (!this.isDamaged) queueMicrotask(this.#onDamage);
      this.isDamaged = true;
      if (this.#batch.isOpen) this.#batch.recover();
      else if (this.#database.isTransaction) throw error;
      return undefined;
    }
  }
}

/** Each batch of deletions blocks the event loop, and so DNS, for a few milliseconds. */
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

/** Spans and actions have no index by time alone, which would double their size, so this hops from topic to topic. */
function nextTopicIn(table: string): string {
  return `SELECT service, site FROM ${table}
    WHERE (service, site, time) > (:service, :site, ${Number.MAX_SAFE_INTEGER}) ORDER BY service, site LIMIT 1`;
}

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
    for (const table of SERIES_TABLES) yield* repeat(oldInSeries(table, 'series = :id'), series);
  for (const table of ['spans', 'actions']) {
    const hop = nextTopicIn(table);
    for (let [next] = tables.rows(hop, { service: '', site: '' }); next; [next] = tables.rows(hop, next))
      yield* repeat(oldInSeries(table, 'service = :service AND site = :site'), next);
  }
}
