import type { DatabaseSync, StatementSync } from 'node:sqlite';
import type { Decision } from '../../model/decision.ts';
import type { Range } from '../../model/range.ts';
import type { SeriesColumn } from '../../model/series.ts';
import type { Span } from '../../model/timeline.ts';
import { statementCache } from '../../support/database.ts';
import type { IsCpu, Subject } from './history.ts';

const IS_CHANGE = "decision ->> 'before' <> decision ->> 'after'";

// A span's `time` is its end, so that it is pruned like the rest, and only once all of it is old.
export const CYCLES_SQL = `
  CREATE TABLE supply (
    service TEXT NOT NULL, site TEXT NOT NULL, time INTEGER NOT NULL,
    ready INTEGER NOT NULL, desired INTEGER NOT NULL, capacity REAL NOT NULL, forecast REAL,
    PRIMARY KEY (service, site, time)) STRICT, WITHOUT ROWID;
  CREATE TABLE spans (
    service TEXT NOT NULL, site TEXT NOT NULL, time INTEGER NOT NULL, id TEXT NOT NULL, stage TEXT NOT NULL,
    since INTEGER NOT NULL, host TEXT NOT NULL, build TEXT NOT NULL, reason TEXT,
    PRIMARY KEY (service, site, time, id, stage)) STRICT, WITHOUT ROWID;
  CREATE INDEX decisions_that_change ON decisions (service, site, time) WHERE ${IS_CHANGE};`;

/** What stood ready for the interval that starts at `time`. */
export interface Supply extends Subject {
  time: number;
  ready: number;
  desired: number;
  capacity: number;
  forecast: number | null;
}

/** The means of one step's intervals, and the sums from which shares of demand are made. */
export interface Step extends Record<SeriesColumn, number | null> {
  start: number;
  shortfallSum: number;
  suppliedDemand: number;
  errorSum: number;
  foretoldDemand: number;
}

const IN_RANGE = 'service = :service AND site = :site AND time >= :from AND time < :to';
const STEPS = `
  SELECT time - time % CAST(:step AS INTEGER) AS start,
    avg(demand) AS demand, avg(forecast) AS forecast, avg(capacity) AS capacity,
    avg(max(demand - capacity, 0)) AS shortfall, avg(ready) AS ready, avg(desired) AS desired,
    total(max(demand - capacity, 0)) AS shortfallSum, total(iif(capacity IS NULL, NULL, demand)) AS suppliedDemand,
    total(abs(forecast - demand)) AS errorSum, total(iif(forecast IS NULL, NULL, demand)) AS foretoldDemand
  FROM (
    SELECT time, max(demand) AS demand, max(forecast) AS forecast, max(capacity) AS capacity,
      max(ready) AS ready, max(desired) AS desired
    FROM (
      SELECT time, demand, NULL AS forecast, NULL AS capacity, NULL AS ready, NULL AS desired
      FROM samples WHERE ${IN_RANGE} AND cpu = :cpu
      UNION ALL SELECT time, NULL, forecast, capacity, ready, desired FROM supply WHERE ${IN_RANGE} AND cpu = :cpu)
    GROUP BY time)
  GROUP BY start`;

/** History by range of time: what stood ready, what each instance was doing, and why. */
export class CycleStore {
  readonly #statement: (sql: string) => StatementSync;
  readonly #isCpu: IsCpu;

  constructor(database: DatabaseSync, isCpu: IsCpu) {
    this.#isCpu = isCpu;
    this.#statement = statementCache(database);
  }

  addSupply({ service, site, time, ready, desired, capacity, forecast }: Supply): void {
    const sql = 'REPLACE INTO supply VALUES (?, ?, ?, ?, ?, ?, ?, ?)';
    this.#statement(sql).run(service, site, time, ready, desired, capacity, forecast, Number(this.#isCpu(service)));
  }

  /** Only those that have any data in the service's present unit. `step` is in milliseconds. */
  steps({ service, site }: Subject, { from, to }: Range, step: number): Step[] {
    const cpu = Number(this.#isCpu(service));
    return this.#statement(STEPS).all({ service, site, from, to, step, cpu }) as unknown as Step[];
  }

  addSpan({ service, site }: Subject, { id, stage, from, to, host, build, reason }: Span): void {
    const sql = 'INSERT OR IGNORE INTO spans VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)';
    this.#statement(sql).run(service, site, to, id, stage, from, host, build, reason ?? null);
  }

  /** Those that overlap the range and have ended, the last to end first. */
  spans({ service, site }: Subject, { from, to }: Range, limit: number): Span[] {
    const sql = `SELECT id, host, build, stage, since AS "from", time AS "to", reason FROM spans
      WHERE service = ? AND site = ? AND time > ? AND since < ? ORDER BY time DESC LIMIT ?`;
    const rows = this.#statement(sql).all(service, site, from, to, limit);
    return rows.map(({ reason, ...span }) => (reason === null ? span : { ...span, reason }) as Span);
  }

  /** The newest in the range, oldest first. */
  decisions({ service, site }: Subject, { from, to }: Range, which: 'changes' | 'all', limit: number): Decision[] {
    const source =
      which === 'all'
        ? `decisions_by_service WHERE ${IN_RANGE} ORDER BY rowid DESC`
        : `decisions_that_change WHERE ${IN_RANGE} AND ${IS_CHANGE} ORDER BY time DESC, rowid DESC`;
    const statement = this.#statement(`SELECT decision FROM decisions INDEXED BY ${source} LIMIT :limit`);
    const rows = statement.all({ service, site, from, to, limit });
    return rows.reverse().map(({ decision }) => JSON.parse(String(decision)));
  }

  /** How long the newest starts in the range took, in milliseconds. */
  startups({ service, site }: Subject, { from, to }: Range, limit: number): number[] {
    const sql = `SELECT (deploy ->> 'pull') + (deploy ->> 'boot') + (deploy ->> 'probe') AS took
      FROM deploys INDEXED BY deploys_by_service WHERE ${IN_RANGE} ORDER BY rowid DESC LIMIT :limit`;
    const rows = this.#statement(sql).all({ service, site, from, to, limit });
    return rows.map(({ took }) => Number(took));
  }
}
