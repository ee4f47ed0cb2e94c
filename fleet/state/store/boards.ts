import type { BoardHeading } from '../../../lib/model/comparison.ts';
import type { HistoryTables } from './history-tables.ts';

const FORMAT = 1;

// Unlike a predictor's key, this does not end in a topic, since seeding a service deletes those that do.
const keyOf = (node: string, id: string): string => JSON.stringify(['scoreboard', FORMAT, node, [id]]);

/** Scoreboard nodes' boards. They share the predictors' table, and so its retention. */
export class BoardStore {
  readonly #tables: HistoryTables;

  constructor(tables: HistoryTables) {
    this.#tables = tables;
  }

  headings(node: string): BoardHeading[] {
    const prefix = keyOf(node, '').slice(0, -'"]]'.length);
    const sql = "SELECT state -> 'heading' FROM predictor_state WHERE key > :prefix AND key < :end";
    return this.#tables.parsed(sql, { prefix, end: `${prefix}\u{10ffff}` });
  }

  get<Saved>(node: string, id: string): Saved | undefined {
    const key = keyOf(node, id);
    return this.#tables.parsed<Saved>('SELECT state FROM predictor_state WHERE key = :key', { key })[0];
  }

  put(node: string, saved: { heading: BoardHeading }): void {
    const { id, updated } = saved.heading;
    this.#write('REPLACE INTO predictor_state VALUES (?, ?, ?)', keyOf(node, id), updated, JSON.stringify(saved));
  }

  delete(node: string, id: string): void {
    this.#write('DELETE FROM predictor_state WHERE key = ?', keyOf(node, id));
  }

  #write(sql: string, key: string, ...values: (string | number)[]): void {
    this.#tables.run(sql, [key, ...values], `predictor_state ${key}`);
  }
}
