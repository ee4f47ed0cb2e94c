import type { ServiceSite } from '../../../lib/model/events.ts';
import type { Range } from '../../../lib/model/range.ts';
import type { ResponseCounts } from '../../../lib/model/response-figures.ts';
import { RESPONSE_BOUNDS_MS } from '../../../lib/model/responses.ts';
import { type HistoryTables, IN_SERIES } from './history-tables.ts';

/** Responses are also summed over periods of this length, so that a long range reads few rows. */
export const ROLLUP_MS = 600_000;

export interface ResponseStep extends ResponseCounts {
  start: number;
}

const BUCKETS = [...RESPONSE_BOUNDS_MS.map((bound) => `ms${bound}`), 'slower'];
const COLUMNS = ['errors', ...BUCKETS];

const addTo = (table: string): string => `
  INSERT INTO ${table} (series, time, ${COLUMNS}) VALUES (?, ?, ${COLUMNS.map(() => '?')})
  ON CONFLICT DO UPDATE SET ${COLUMNS.map((name) => `${name} = ${name} + excluded.${name}`)}`;
const stepsOf = (table: string): string => `
  SELECT time - time % CAST(:step AS INTEGER) AS start, ${COLUMNS.map((name) => `total(${name}) AS ${name}`)}
  FROM ${table} WHERE ${IN_SERIES} AND time >= :from AND time < :to GROUP BY start`;

const ADD = { interval: `${addTo('responses')} WHERE ?`, rollup: addTo('response_rollups') };
const STEPS = { interval: stepsOf('responses'), rollup: stepsOf('response_rollups') };

/**
 * A histogram of response times for each interval that had requests, by the site whose hosts answered them. They do not
 * depend on the unit of demand, so they always belong to the series of counts, and never to that of CPU.
 */
export class ResponseStore {
  readonly #tables: HistoryTables;

  constructor(tables: HistoryTables) {
    this.#tables = tables;
  }

  /** Adds to what the interval has, as after a restart within it, unless that is final. */
  add(subject: ServiceSite, interval: Range, { counts, errors }: ResponseCounts): void {
    const { statement, finalBefore } = this.#tables;
    const { from, to } = interval;
    this.#tables.write(() => {
      const { id } = this.#tables.series(this.#tables.seriesKey(subject, false));
      const { changes } = statement(ADD.interval).run(id, from, errors, ...counts, Number(to > finalBefore));
      if (changes) statement(ADD.rollup).run(id, from - (from % ROLLUP_MS), errors, ...counts);
    });
  }

  /** Returns the steps that had requests. To read rollups, `step` and `from` must be multiples of `ROLLUP_MS`. */
  steps(
    subject: ServiceSite,
    { from, to }: Range,
    step: number,
    rows: keyof typeof STEPS = 'interval',
  ): ResponseStep[] {
    return this.#tables.rows(STEPS[rows], { ...this.#tables.seriesKey(subject, false), from, to, step }).map((row) => ({
      start: Number(row.start),
      errors: Number(row.errors),
      counts: BUCKETS.map((name) => Number(row[name])),
    }));
  }
}
