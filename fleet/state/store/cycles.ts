import type { Decision } from '../../../lib/model/decision.ts';
import type { ServiceSite } from '../../../lib/model/events.ts';
import type { Range } from '../../../lib/model/range.ts';
import type { SeriesColumn } from '../../../lib/model/series.ts';
import type { Span } from '../../../lib/model/timeline.ts';
import { LONGEST_FOLD_MS } from './decision-folding.ts';
import type { IsCpu } from './history.ts';
import type { HistoryTables } from './history-tables.ts';
import { IN_SERIES, seriesOf } from './series.ts';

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
export interface Supply extends ServiceSite {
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
  FROM samples WHERE ${IN_SERIES} AND time >= :from AND time < :to
  GROUP BY start`;
const ADD_SUPPLY = `
  INSERT INTO samples (series, time, ready, desired, capacity, forecast)
    VALUES (:id, :time, :ready, :desired, :capacity, :forecast)
  ON CONFLICT DO UPDATE SET ready = :ready, desired = :desired, capacity = :capacity, forecast = :forecast
  WHERE ready IS NULL OR time >= :finalBefore`;
// A folded decision is in every range that its repeats overlap.
const ALL_DECISIONS = `decisions_by_service WHERE service = :service AND site = :site
  AND time >= :from AND time < :to + ${LONGEST_FOLD_MS} AND (time < :to OR decision ->> 'since' < :to) ORDER BY rowid DESC`;

/** History by range of time: what stood ready, what each instance was doing, and why. */
export class CycleStore {
  readonly #tables: HistoryTables;
  readonly #isCpu: IsCpu;

  constructor(tables: HistoryTables, isCpu: IsCpu) {
    this.#isCpu = isCpu;
    this.#tables = tables;
  }

  addSupply({ service, site, time, ready, desired, capacity, forecast }: Supply): void {
    const { statement, finalBefore } = this.#tables;
    const key = { service, site, cpu: Number(this.#isCpu(service)) };
    this.#tables.write(() => {
      const { id } = seriesOf(this.#tables, key);
      statement(ADD_SUPPLY).run({ id, time, ready, desired, capacity, forecast, finalBefore });
    });
  }

  /** Only those that have any data in the service's present unit. `step` is in milliseconds. */
  steps({ service, site }: ServiceSite, { from, to }: Range, step: number): Step[] {
    const cpu = Number(this.#isCpu(service));
    return this.#tables.rows(STEPS, { service, site, from, to, step, cpu }) as unknown as Step[];
  }

  addSpan({ service, site }: ServiceSite, { id, stage, from, to, host, build, reason }: Span): void {
    const sql = 'INSERT OR IGNORE INTO spans VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)';
    this.#tables.write(() =>
      this.#tables.statement(sql).run(service, site, to, id, stage, from, host, build, reason ?? null),
    );
  }

  /** Those that overlap the range and have ended, the last to end first. */
  spans({ service, site }: ServiceSite, { from, to }: Range, limit: number): Span[] {
    const sql = `SELECT id, host, build, stage, since AS "from", time AS "to", reason FROM spans
      WHERE service = :service AND site = :site AND time > :from AND since < :to ORDER BY time DESC LIMIT :limit`;
    const rows = this.#tables.rows(sql, { service, site, from, to, limit });
    return rows.map(({ reason, ...span }) => (reason === null ? span : { ...span, reason }) as Span);
  }

  /** The newest in the range, oldest first. */
  decisions({ service, site }: ServiceSite, { from, to }: Range, which: 'changes' | 'all', limit: number): Decision[] {
    const source =
      which === 'all'
        ? ALL_DECISIONS
        : `decisions_that_change WHERE ${IN_RANGE} AND ${IS_CHANGE} ORDER BY time DESC, rowid DESC`;
    const sql = `SELECT decision FROM decisions INDEXED BY ${source} LIMIT :limit`;
    return this.#tables.parsed<Decision>(sql, { service, site, from, to, limit }).reverse();
  }

  /** How long the newest starts in the range took, in milliseconds. */
  startups({ service, site }: ServiceSite, { from, to }: Range, limit: number): number[] {
    const sql = `SELECT (deploy ->> 'pull') + (deploy ->> 'boot') + (deploy ->> 'probe') AS took
      FROM deploys INDEXED BY deploys_by_service WHERE ${IN_RANGE} ORDER BY rowid DESC LIMIT :limit`;
    const rows = this.#tables.rows(sql, { service, site, from, to, limit });
    return rows.map(({ took }) => Number(took));
  }
}
