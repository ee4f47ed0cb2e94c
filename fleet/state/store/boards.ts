import type { BoardHeading } from '../../../lib/model/comparison.ts';
import type { HistoryStore } from './history.ts';
import type { HistoryTables } from './history-tables.ts';

// The 1 is its format. It does not end in a topic, since seeding a service deletes the keys that do.
const keyOf = (node: string, id: string): string => JSON.stringify(['scoreboard', 1, node, [id]]);

/** Scoreboard nodes' boards. They share the predictors' table, and so its retention. */
export class BoardStore {
  readonly #history: HistoryStore;
  readonly #tables: HistoryTables;

  constructor(tables: HistoryTables, history: HistoryStore) {
    this.#history = history;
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
    this.#history.savePredictorState(keyOf(node, saved.heading.id), saved, saved.heading.updated);
  }

  delete(node: string, id: string): void {
    const key = keyOf(node, id);
    this.#tables.run('DELETE FROM predictor_state WHERE key = ?', [key], `predictor_state ${key}`);
  }
}
