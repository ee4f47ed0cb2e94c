import type { DatabaseSync } from 'node:sqlite';
import type { BoardHeading } from '../../model/comparison.ts';

const FORMAT = 1;

// It does not end in a topic, as a predictor's does, since seeding a service drops those.
const keyOf = (node: string, id: string): string => JSON.stringify(['scoreboard', FORMAT, node, [id]]);

/** Scoreboard nodes' boards. They share the predictors' table, and so its retention. */
export class BoardStore {
  readonly #database: DatabaseSync;

  constructor(database: DatabaseSync) {
    this.#database = database;
  }

  headings(node: string): BoardHeading[] {
    const prefix = keyOf(node, '').slice(0, -'"]]'.length);
    const sql = "SELECT state -> 'heading' AS heading FROM predictor_state WHERE key > ? AND key < ?";
    const rows = this.#database.prepare(sql).all(prefix, `${prefix}\u{10ffff}`);
    return rows.map(({ heading }) => JSON.parse(String(heading)));
  }

  get<Saved>(node: string, id: string): Saved | undefined {
    const row = this.#database.prepare('SELECT state FROM predictor_state WHERE key = ?').get(keyOf(node, id));
    return row && JSON.parse(String(row.state));
  }

  put(node: string, saved: { heading: BoardHeading }): void {
    const { id, updated } = saved.heading;
    this.#database
      .prepare('REPLACE INTO predictor_state VALUES (?, ?, ?)')
      .run(keyOf(node, id), updated, JSON.stringify(saved));
  }

  delete(node: string, id: string): void {
    this.#database.prepare('DELETE FROM predictor_state WHERE key = ?').run(keyOf(node, id));
  }
}
