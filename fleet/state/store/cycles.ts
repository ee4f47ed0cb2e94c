import type { Action } from '../../../lib/model/action.ts';
import type { Decision } from '../../../lib/model/decision.ts';
import type { ServiceSite } from '../../../lib/model/events.ts';
import type { Range } from '../../../lib/model/range.ts';
import type { SeriesColumn } from '../../../lib/model/series.ts';
import type { StageSpan } from '../../../lib/model/timeline.ts';
import { LONGEST_FOLD_MS } from './history.ts';
import type { HistoryTables } from './history-tables.ts';
import { IN_SERIES } from './history-tables.ts';
import { IS_CHANGE } from './migrations.ts';

/** The capacity that was ready for the interval that starts at `time`. */
interface Supply extends ServiceSite {
  time: number;
  ready: number;
  desired: number;
  /** Null while nothing says what an instance can serve. */
  capacity: number | null;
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
const ADD_ACTION = `INSERT INTO actions VALUES (?1, ?2, ?3, ?4,
  (SELECT count(*) FROM actions WHERE service = ?1 AND site = ?2 AND time = ?3 AND id = ?4), ?5, ?6, ?7, ?8)`;
const LAST_TIME = `SELECT max(time) AS time FROM (
  SELECT max(time) AS time FROM samples WHERE ${IN_SERIES}
  UNION ALL SELECT max(time) FROM spans WHERE service = :service AND site = :site
  UNION ALL SELECT time FROM decisions
    WHERE rowid = (SELECT max(rowid) FROM decisions WHERE service = :service AND site = :site))`;

/** History by range of time, for timelines: supply, each instance's stages and actions, and decisions. */
export class CycleStore {
  readonly #tables: HistoryTables;

  constructor(tables: HistoryTables) {
    this.#tables = tables;
  }

  addSupply({ service, site, time, ready, desired, capacity, forecast }: Supply): void {
    const { statement, finalBefore } = this.#tables;
    const key = this.#tables.seriesKey({ service, site });
    this.#tables.write(() => {
      const { id } = this.#tables.series(key);
      statement(ADD_SUPPLY).run({ id, time, ready, desired, capacity, forecast, finalBefore });
    });
  }

  /** Returns the steps that have data in the service's present unit. `step` is in milliseconds. */
  steps(subject: ServiceSite, { from, to }: Range, step: number): Step[] {
    return this.#tables.rows(STEPS, { ...this.#tables.seriesKey(subject), from, to, step }) as unknown as Step[];
  }

  addSpan({ service, site }: ServiceSite, { id, stage, from, to, host, build, reason }: StageSpan): void {
    const sql = 'INSERT OR IGNORE INTO spans VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)';
    this.#tables.run(sql, [service, site, to, id, stage, from, host, build, reason ?? null]);
  }

  /** Returns the ended spans that overlap the range, the last to end first. */
  spans({ service, site }: ServiceSite, { from, to }: Range, limit: number): StageSpan[] {
    const sql = `SELECT id, host, build, stage, since AS "from", time AS "to", reason FROM spans
      WHERE service = :service AND site = :site AND time > :from AND since < :to ORDER BY time DESC LIMIT :limit`;
    const rows = this.#tables.rows(sql, { service, site, from, to, limit });
    return rows.map(({ reason, ...span }) => (reason === null ? span : { ...span, reason }) as StageSpan);
  }

  /** Returns the ended spans, ready or draining, that touch the range. The first to start come first. */
  servingSpans({ service, site }: ServiceSite, { from, to }: Range, limit: number): StageSpan[] {
    const sql = `SELECT id, host, build, stage, since AS "from", time AS "to" FROM spans
      WHERE service = :service AND site = :site AND time >= :from AND since <= :to AND stage IN ('ready', 'draining')
      ORDER BY since LIMIT :limit`;
    return this.#tables.rows(sql, { service, site, from, to, limit }) as StageSpan[];
  }

  addAction({ service, site }: ServiceSite, { time, id, kind, host, cause, decision }: Action): void {
    this.#tables.run(ADD_ACTION, [service, site, time, id, kind, host, cause, decision ?? null]);
  }

  /** Returns the actions in the range, the newest first. */
  actions({ service, site }: ServiceSite, { from, to }: Range, limit: number): Action[] {
    const sql = `SELECT time, id, host, kind, cause, decided FROM actions WHERE ${IN_RANGE}
      ORDER BY time DESC, id DESC, turn DESC LIMIT :limit`;
    const rows = this.#tables.rows(sql, { service, site, from, to, limit });
    return rows.map(({ decided, ...row }) => (decided === null ? row : { ...row, decision: decided }) as Action);
  }

  /** The time of the first change of the count in the range. */
  firstChange({ service, site }: ServiceSite, { from, to }: Range): number | undefined {
    const sql = `SELECT time FROM decisions INDEXED BY decisions_that_change
      WHERE ${IN_RANGE} AND ${IS_CHANGE} ORDER BY time LIMIT 1`;
    return this.#tables.rows(sql, { service, site, from, to })[0]?.time as number | undefined;
  }

  /** Returns the newest decisions in the range, oldest first. */
  decisions({ service, site }: ServiceSite, { from, to }: Range, which: 'changes' | 'all', limit: number): Decision[] {
    const source =
      which === 'all'
        ? ALL_DECISIONS
        : `decisions_that_change WHERE ${IN_RANGE} AND ${IS_CHANGE} ORDER BY time DESC, rowid DESC`;
    const sql = `SELECT decision FROM decisions INDEXED BY ${source} LIMIT :limit`;
    return this.#tables.parsed<Decision>(sql, { service, site, from, to, limit }).reverse();
  }

  /** The time of the newest sample, span or decision, if there is any. */
  lastTime(subject: ServiceSite): number | undefined {
    return (this.#tables.rows(LAST_TIME, this.#tables.seriesKey(subject))[0]?.time ?? undefined) as number | undefined;
  }

  /** How long the newest starts in the range took, in milliseconds. */
  startups({ service, site }: ServiceSite, { from, to }: Range, limit: number): number[] {
    const sql = `SELECT (deploy ->> 'pull') + (deploy ->> 'boot') + (deploy ->> 'probe') AS took
      FROM deploys INDEXED BY deploys_by_service WHERE ${IN_RANGE} ORDER BY rowid DESC LIMIT :limit`;
    const rows = this.#tables.rows(sql, { service, site, from, to, limit });
    return rows.map(({ took }) => Number(took));
  }
}
