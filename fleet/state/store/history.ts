import type { Decision } from '../../../lib/model/decision.ts';
import { type Sample, type ServiceSite, topicOf } from '../../../lib/model/events.ts';
import type { Deploy } from '../../../lib/model/instance.ts';
import type { Clock } from '../../../lib/support/clock.ts';
import type { HistoryTables } from './history-tables.ts';
import { BY_KEY, IN_SERIES, prune } from './history-tables.ts';
import { UNNUMBERED_SEED } from './migrations.ts';
import type { UnitSample } from './shared-tables.ts';

/** The newest decisions of a service are stored one by one, and this many older ones are folded at a time. */
const UNFOLDED_DECISIONS = 120;
export const LONGEST_FOLD_MS = 3_600_000;

const CLOCK_TOLERANCE_MS = 60_000;
const IS_OBSERVED = 'demand IS NOT NULL AND NOT seeded';

// An interval comes twice after the clock steps back. A gap then erases no count, and a count replaces another only if
// that one is not final, as when a clock that was ahead wrote it. A seed replaces no count, but marks its own samples.
const ADD_SAMPLE = `
  INSERT INTO samples (series, time, interval, demand, seeded) VALUES (:id, :time, :interval, :demand, :seed > 0)
  ON CONFLICT DO UPDATE SET interval = :interval, demand = :demand, seeded = excluded.seeded
  WHERE interval IS NULL OR :demand IS NOT NULL AND (demand IS NULL OR seeded OR :seed = 0 AND time >= :finalBefore
    OR :seed = ${UNNUMBERED_SEED} AND demand = :demand AND ready IS NULL)`;

/**
 * Demand, decisions, deploys and the predictors' state. Lists come oldest first, and `limit` keeps the newest.
 * A sample is stored with its unit, and is read only while its service has that unit.
 */
export class HistoryStore {
  readonly isCpu: (service: string) => boolean;
  readonly #tables: HistoryTables;
  readonly #clock: Clock;
  /** By topic: how many more decisions come before the older ones are folded. */
  readonly #untilFold = new Map<string, number>();

  constructor(tables: HistoryTables, clock: Clock) {
    this.#clock = clock;
    this.isCpu = tables.isCpu;
    this.#tables = tables;
  }

  /**
   * The first sample of a newer seed removes the series' last seed, and a sample of an older seed is ignored. So every
   * orchestrator ends with the same seed, in whatever order it copies them.
   */
  addSample(sample: Sample & Pick<UnitSample, 'seed'>, cpu: boolean = this.isCpu(sample.service)): void {
    const { time, interval, demand, seed = 0 } = sample;
    const { statement, finalBefore } = this.#tables;
    const key = this.#tables.seriesKey(sample, cpu);
    this.#tables.write(() => {
      const { id, seed: newest } = this.#tables.series(key);
      if (seed > 0 && seed < newest) return;
      if (seed > newest) {
        statement('DELETE FROM samples WHERE series = ? AND seeded AND ready IS NULL').run(id);
        statement('UPDATE samples SET demand = NULL, seeded = 0 WHERE series = ? AND seeded').run(id);
        statement('UPDATE series SET seed = ? WHERE id = ?').run(seed, id);
      }
      statement(ADD_SAMPLE).run({ id, time, interval, demand, seed, finalBefore });
    });
  }

  /** The number of the newest seed, and how many of its samples are left. */
  lastSeed(subject: ServiceSite): { number: number; samples: number } {
    const sql = `SELECT seed, (SELECT count(*) FROM samples WHERE series = id AND seeded) AS samples
      ${BY_KEY}`;
    const [row] = this.#tables.rows(sql, this.#tables.seriesKey(subject));
    return { number: Number(row?.seed ?? UNNUMBERED_SEED), samples: Number(row?.samples ?? 0) };
  }

  /** Whether no observed count overlaps it, even one from when intervals had another length. */
  hasRoomFor(sample: Sample): boolean {
    const { time, interval } = sample;
    const sql = `SELECT 1 FROM samples WHERE ${IN_SERIES} AND ${IS_OBSERVED}
      AND time >= coalesce((SELECT max(time) FROM samples WHERE ${IN_SERIES} AND time < :time), :time)
      AND time < :end AND time + round(interval * 1000) > :time`;
    const end = time + Math.round(interval * 1000);
    return this.#tables.rows(sql, { ...this.#tables.seriesKey(sample), time, end }).length === 0;
  }

  /** The time of the oldest sample from `since` on that is neither a gap nor seeded. */
  firstCounted(subject: ServiceSite, since = 0): number | undefined {
    const sql = `SELECT time FROM samples WHERE ${IN_SERIES} AND time >= :since AND ${IS_OBSERVED} ORDER BY time LIMIT 1`;
    return this.#tables.rows(sql, { ...this.#tables.seriesKey(subject), since })[0]?.time as number | undefined;
  }

  /** The times of the oldest and the newest sample of any service, between these exclusive bounds. */
  extent(after: number, before: number): [number, number] | undefined {
    const each = (end: string): string =>
      `${end}((SELECT ${end}(time) FROM samples WHERE series = id AND time > :after AND time < :before)) AS ${end}`;
    const [row] = this.#tables.rows(`SELECT ${each('min')}, ${each('max')} FROM series`, { after, before });
    return typeof row?.min === 'number' ? [row.min, Number(row.max)] : undefined;
  }

  /** `after` and `before` are exclusive. */
  samples({ service, site }: ServiceSite, limit: number, after = -1, before: number = this.#present()): Sample[] {
    const sql = `SELECT time, interval, demand FROM samples
      WHERE ${IN_SERIES} AND time > :after AND time < :before AND interval IS NOT NULL ORDER BY time DESC LIMIT :limit`;
    const rows = this.#tables.rows(sql, { ...this.#tables.seriesKey({ service, site }), after, before, limit });
    return rows.reverse().map(({ time, interval, demand }) => ({ service, site, time, interval, demand }) as Sample);
  }

  /** Yields the samples of every service and unit, one series after another. */
  *everySample(): Generator<UnitSample> {
    const sql = 'SELECT time, interval, demand, seeded FROM samples WHERE series = :id AND interval IS NOT NULL';
    for (const { id = null, service, site, cpu, seed } of this.#tables.rows('SELECT * FROM series')) {
      for (const { seeded, ...row } of this.#tables.rows(sql, { id })) {
        yield { service, site, ...row, cpu: cpu === 1, ...(seeded === 1 && { seed }) } as UnitSample;
      }
    }
  }

  addDecision(decision: Decision): void {
    const { service, site, time } = decision;
    this.#tables.run('INSERT INTO decisions VALUES (?, ?, ?, ?, 0)', [service, site, time, JSON.stringify(decision)]);
    // Topics start at different points of the wait, so that a fleet's decisions are not all folded in one round.
    const left = this.#untilFold.get(topicOf(decision)) ?? this.#untilFold.size % UNFOLDED_DECISIONS;
    this.#untilFold.set(topicOf(decision), (left || UNFOLDED_DECISIONS) - 1);
    if (left === 0) this.#tables.write(() => this.#foldDecisions({ service, site }));
  }

  decisions(subject: ServiceSite, limit: number): Decision[] {
    return this.#newest('decision', subject, limit);
  }

  addDeploy(deploy: Deploy): void {
    const { id, service, site, time } = deploy;
    const sql = 'INSERT OR IGNORE INTO deploys VALUES (?, ?, ?, ?, ?)';
    this.#tables.run(sql, [id, service, site, time, JSON.stringify(deploy)]);
  }

  /** An instance that never passed a probe has no deploy to add it to. */
  addRemoval(id: string, milliseconds: number): void {
    this.#tables.run("UPDATE deploys SET deploy = json_set(deploy, '$.removal', ?) WHERE id = ?", [milliseconds, id]);
  }

  deploys(subject: ServiceSite, limit: number): Deploy[] {
    return this.#newest('deploy', subject, limit);
  }

  predictorState<State>(key: string): State | undefined {
    const sql = 'SELECT state FROM predictor_state WHERE key = :key AND time < :present';
    return this.#tables.parsed<State>(sql, { key, present: this.#present() })[0];
  }

  savePredictorState(key: string, state: unknown, now: number): void {
    const sql = 'REPLACE INTO predictor_state VALUES (?, ?, ?)';
    this.#tables.run(sql, [key, now, JSON.stringify(state)], `predictor_state ${key}`);
  }

  /** Deletes every predictor's state for the topic. A state's key is a JSON array that ends in its topic. */
  forgetPredictorStates(topic: string): void {
    this.#tables.run("DELETE FROM predictor_state WHERE iif(json_valid(key), key ->> '$[#-1]') = ?", [topic]);
  }

  /** From now on, no sample from before this time is replaced by a new count. */
  finalize(before: number): void {
    this.#tables.finalBefore = before;
  }

  /** Deletes what is older than `before`, a batch at each step. */
  prune(before: number): Generator<void> {
    return prune(this.#tables, before);
  }

  /** In bytes, with the pages that pruning has freed for new rows. */
  storeSize(): number {
    const [size] = this.#tables.rows('SELECT page_count * page_size AS bytes FROM pragma_page_count, pragma_page_size');
    return Number(size?.bytes);
  }

  /** Rows from after this were written by a clock that was ahead, and are not read. */
  #present(): number {
    return this.#clock.now() + CLOCK_TOLERANCE_MS;
  }

  #newest<Value>(kind: 'decision' | 'deploy', { service, site }: ServiceSite, limit: number): Value[] {
    // SQLite compiles a statement again for each value of a bare limit, and the status runs this for every service.
    const sql = `SELECT ${kind} FROM ${kind}s INDEXED BY ${kind}s_by_service
      WHERE service = :service AND site = :site AND time < :present ORDER BY rowid DESC LIMIT +:limit`;
    return this.#tables.parsed<Value>(sql, { service, site, present: this.#present(), limit }).reverse();
  }

  /** Folds the decisions since the last folded one, except the newest. */
  #foldDecisions({ service, site }: ServiceSite): void {
    const { statement } = this.#tables;
    const sql = `SELECT rowid, decision, folded FROM decisions WHERE service = ? AND site = ?
      ORDER BY rowid DESC LIMIT -1 OFFSET ${UNFOLDED_DECISIONS}`;
    const rows: { rowid: number; decision: Decision }[] = [];
    for (const { rowid, decision, folded } of statement(sql).iterate(service, site)) {
      if (folded) break;
      rows.push({ rowid: Number(rowid), decision: JSON.parse(String(decision)) });
    }
    const fold = 'UPDATE decisions SET decision = ?, folded = 1 WHERE rowid = ?';
    const kept = foldDecisions(rows.reverse().map(({ decision }) => decision));
    for (const [at, { rowid }] of rows.entries()) {
      const decision = kept[at];
      if (!decision) statement('DELETE FROM decisions WHERE rowid = ?').run(rowid);
      else statement(fold).run(JSON.stringify(decision), rowid);
    }
  }
}

/** Two decisions are alike if they differ only in the figures of their reasons, which the samples hold anyway. */
function likenessOf({ after, reason, core, builds }: Decision): string {
  return JSON.stringify([after, reason?.replace(/(?<![\w-])\d[\d.,]*/g, '#'), core, builds]);
}

/**
 * Returns what to store in place of each decision, or undefined where nothing is. Between two changes of the count,
 * the last of several like decisions stands for them all, and says how many they were and when the first was taken.
 */
function foldDecisions(decisions: readonly Decision[]): (Decision | undefined)[] {
  const folded: (Decision | undefined)[] = [...decisions];
  const lastAt = new Map<string, number>();
  for (const [at, decision] of decisions.entries()) {
    if (decision.before !== decision.after) {
      lastAt.clear();
      continue;
    }
    const likeness = likenessOf(decision);
    const earlierAt = lastAt.get(likeness) ?? -1;
    const earlier = folded[earlierAt];
    lastAt.set(likeness, at);
    if (!earlier) continue;
    const { since = earlier.time, repeats = 0 } = earlier;
    if (decision.time < earlier.time || decision.time - since > LONGEST_FOLD_MS) continue;
    folded[earlierAt] = undefined;
    folded[at] = { ...decision, since, repeats: repeats + 1 };
  }
  return folded;
}
