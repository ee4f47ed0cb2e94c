import type { BoardSource } from '../../fleet/api/index.ts';
import type { BoardHeading, BoardView } from '../../lib/model/comparison.ts';
import type { ReplayOutcome } from '../common/replays.ts';
import type { Archive, Saved } from './archive.ts';
import type { Board, Boards } from './boards.ts';

// A board is some 20 KB, so it is not written at every interval. A crash loses no more than this.
const SAVE_EVERY_MS = 120_000;

interface Parts {
  name: string;
  boards: Boards;
  archive: Archive;
  holderOf(topic: string): string | undefined;
  traceOf(mark: string): string | undefined;
}

/** What the API shows of one node: the boards that it is scoring, and in place of the rest, the stored ones. */
export class Publisher implements BoardSource {
  readonly #parts: Parts;

  constructor(parts: Parts) {
    this.#parts = parts;
  }

  headings(): BoardHeading[] {
    const all = [...this.#parts.archive.headings(), ...this.#scored().map((board) => this.#headingOf(board))];
    return [...new Map(all.map((heading) => [heading.id, heading])).values()];
  }

  board(id: string): BoardView | undefined {
    const board = this.#scored().find((each) => each.id === id);
    const saved = board ? this.#snapshot(board) : this.#parts.archive.get(id);
    return saved && { ...saved.heading, ...saved.details };
  }

  changed(board: Board): void {
    board.updated = Date.now();
    if (board.replay) board.trace ??= this.#parts.traceOf(String(board.replay));
    if (board.replay || performance.now() - board.savedAt < SAVE_EVERY_MS) return;
    // At random, or the boards of all services would be written in the same turn.
    const isFirst = board.savedAt === Number.NEGATIVE_INFINITY;
    board.savedAt = performance.now() - (isFirst ? Math.random() * SAVE_EVERY_MS : 0);
    if (!isFirst) this.#parts.archive.put(this.#snapshot(board));
  }

  ended(board: Board, outcome: ReplayOutcome): void {
    this.changed(board);
    if (board.scores.intervals > 0) this.#parts.archive.put(this.#snapshot(board, outcome));
  }

  close(): void {
    for (const board of this.#scored())
      this.#parts.archive.put(this.#snapshot(board, board.replay ? 'stopped' : 'live'));
  }

  #scored(): Board[] {
    return this.#parts.boards.all().filter(({ scores }) => scores.intervals > 0);
  }

  #headingOf({ id, topic, replay, trace, scores, updated }: Board): BoardHeading {
    const heading = { id, scoreboard: this.#parts.name, topic, intervals: scores.intervals, updated };
    if (!replay) return { ...heading, state: 'live' };
    return { ...heading, state: 'replaying', replay: { mark: String(replay), trace } };
  }

  #snapshot(board: Board, state?: BoardHeading['state']): Saved {
    const { topic, replay, rules, interval, scores, terms } = board;
    const inCharge = replay ? undefined : this.#parts.holderOf(topic);
    const { order, goal } = rules;
    return {
      heading: { ...this.#headingOf(board), ...(state && { state }) },
      details: { order, goal, interval, inCharge, ranking: scores.ranking(), chart: scores.chart() },
      terms,
      tally: scores.tally(),
    };
  }
}
