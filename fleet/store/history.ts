import type { DatabaseSync, StatementSync } from 'node:sqlite';
import type { Decision } from '../../model/decision.ts';
import type { Sample } from '../../model/events.ts';
import type { Deploy } from '../../model/instance.ts';
import { statementCache } from '../../support/database.ts';
import type { UnitSample } from './mirror.ts';
import { prune } from './prune.ts';

export interface Subject {
  service: string;
  site: string;
}

/** Whether a service now scales on CPU. */
export type IsCpu = (service: string) => boolean;

const IN_SERIES = 'service = ? AND site = ? AND cpu = ?';

/**
 * Demand, decisions, deploys and the predictors' state. Lists come oldest first, and `limit` keeps the newest.
 * A sample is stored with its unit, and is read only while its service has that unit.
 */
export class HistoryStore {
  readonly isCpu: IsCpu;
  readonly #database: DatabaseSync;
  readonly #statement: (sql: string) => StatementSync;

  constructor(database: DatabaseSync, isCpu: IsCpu) {
    this.isCpu = isCpu;
    this.#database = database;
    this.#statement = statementCache(database);
  }

  addSample({ service, site, time, interval, demand }: Sample, cpu: boolean = this.isCpu(service)): void {
    // An interval comes twice after the clock steps back; a gap then must not erase a count.
    const sql =
      demand === null
        ? 'INSERT OR IGNORE INTO samples VALUES (?, ?, ?, ?, ?, ?)'
        : 'REPLACE INTO samples VALUES (?, ?, ?, ?, ?, ?)';
    this.#statement(sql).run(service, site, time, interval, demand, Number(cpu));
  }

  /** Whether no count overlaps it, even one from when intervals had another length. */
  hasRoomFor(sample: Sample): boolean {
    const { time, interval } = sample;
    const [last] = this.samples(sample, 1, -1, time);
    if (last && last.demand !== null && last.time + Math.round(last.interval * 1000) > time) return false;
    const counted = this.#statement(
      `SELECT 1 FROM samples WHERE ${IN_SERIES} AND time >= ? AND time < ? AND demand IS NOT NULL`,
    ).get(...this.#series(sample), time, time + Math.round(interval * 1000));
    return !counted;
  }

  /** The time of the oldest sample that is not a gap. */
  firstCounted(subject: Subject): number | undefined {
    const sql = `SELECT time FROM samples WHERE ${IN_SERIES} AND demand IS NOT NULL ORDER BY time LIMIT 1`;
    return this.#statement(sql).get(...this.#series(subject))?.time as number | undefined;
  }

  /** `after` and `before` are exclusive. */
  samples(subject: Subject, limit: number, after = -1, before: number = Number.MAX_SAFE_INTEGER): Sample[] {
    const rows = this.#statement(
      `SELECT service, site, time, interval, demand FROM samples
       WHERE ${IN_SERIES} AND time > ? AND time < ? ORDER BY time DESC LIMIT ?`,
    ).all(...this.#series(subject), after, before, limit);
    return rows.reverse().map((row) => ({ ...row }) as unknown as Sample);
  }

  /** Of every service and unit, a series at a time. */
  *everySample(): Generator<UnitSample> {
    const statement = this.#statement('SELECT * FROM samples');
    for (const row of statement.iterate()) yield { ...row, cpu: row.cpu === 1 } as unknown as UnitSample;
  }

  addDecision(decision: Decision): void {
    const { service, site, time } = decision;
    this.#statement('INSERT INTO decisions VALUES (?, ?, ?, ?)').run(service, site, time, JSON.stringify(decision));
  }

  decisions(subject: Subject, limit: number): Decision[] {
    return this.#newest('decision', subject, limit);
  }

  addDeploy(deploy: Deploy): void {
    const { id, service, site, time } = deploy;
    this.#statement('INSERT OR IGNORE INTO deploys VALUES (?, ?, ?, ?, ?)').run(
      id,
      service,
      site,
      time,
      JSON.stringify(deploy),
    );
  }

  /** An instance that never passed a probe has no deploy to add it to. */
  addRemoval(id: string, milliseconds: number): void {
    this.#statement("UPDATE deploys SET deploy = json_set(deploy, '$.removal', ?) WHERE id = ?").run(milliseconds, id);
  }

  deploys(subject: Subject, limit: number): Deploy[] {
    return this.#newest('deploy', subject, limit);
  }

  predictorState<State>(key: string): State | undefined {
    const row = this.#statement('SELECT state FROM predictor_state WHERE key = ?').get(key);
    return row && JSON.parse(String(row.state));
  }

  savePredictorState(key: string, state: unknown, now: number): void {
    this.#statement('INSERT OR REPLACE INTO predictor_state VALUES (?, ?, ?)').run(key, now, JSON.stringify(state));
  }

  /** Of every predictor: a key is a JSON array that ends in the topic. */
  forgetPredictorStates(topic: string): void {
    this.#statement("DELETE FROM predictor_state WHERE iif(json_valid(key), key ->> '$[#-1]') = ?").run(topic);
  }

  /** Deletes what is older than `before`, a batch at each step. */
  prune(before: number): Generator<void> {
    return prune(this.#database, before);
  }

  /** In bytes, with the pages that pruning has freed for new rows. */
  storeSize(): number {
    const size = this.#statement('SELECT page_count * page_size AS bytes FROM pragma_page_count, pragma_page_size');
    return Number(size.get()?.bytes);
  }

  #series({ service, site }: Subject): [string, string, number] {
    return [service, site, Number(this.isCpu(service))];
  }

  #newest<Value>(kind: 'decision' | 'deploy', { service, site }: Subject, limit: number): Value[] {
    const rows = this.#statement(
      `SELECT ${kind} FROM ${kind}s WHERE service = ? AND site = ? ORDER BY rowid DESC LIMIT ?`,
    ).all(service, site, limit);
    return rows.reverse().map((row) => JSON.parse(String(row[kind])));
  }
}
