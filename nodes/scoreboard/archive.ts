import type { Tally } from '../../evaluation/backtest/scoreboard.ts';
import type { NodeStorage } from '../../fleet/index.ts';
import type { BoardHeading, BoardView } from '../../lib/model/comparison.ts';

export const REPLAYS_KEPT = 10;

export interface Saved {
  heading: BoardHeading;
  details: Omit<BoardView, keyof BoardHeading>;
  terms: string;
  tally: Tally;
}

/** One node's boards in the fleet's store: the live ones, and its latest replays. */
export class Archive {
  readonly #store: NodeStorage;
  readonly #node: string;
  readonly #headings: Map<string, BoardHeading>;

  constructor(store: NodeStorage, node: string) {
    this.#store = store;
    this.#node = node;
    this.#headings = new Map(store.boards.headings(node).map((heading) => [heading.id, heading]));
  }

  headings(): BoardHeading[] {
    return [...this.#headings.values()];
  }

  get(id: string): Saved | undefined {
    if (!this.#headings.has(id)) return undefined;
    const saved = this.#store.boards.get<Saved>(this.#node, id);
    // Retention has pruned it.
    if (!saved) this.#headings.delete(id);
    return saved;
  }

  put(saved: Saved): void {
    this.#headings.set(saved.heading.id, saved.heading);
    this.#store.record(() => this.#store.boards.put(this.#node, saved));
    if (!saved.heading.replay) return;
    const replays = this.headings().filter(({ replay }) => replay);
    for (const { id } of replays.sort((a, b) => a.updated - b.updated).slice(0, -REPLAYS_KEPT)) this.delete(id);
  }

  delete(id: string): void {
    if (this.#headings.delete(id)) this.#store.record(() => this.#store.boards.delete(this.#node, id));
  }
}
