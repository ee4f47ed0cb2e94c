import { createHash } from 'node:crypto';
import { type Rules, Scoreboard, type Tally } from '../../evaluation/backtest/scoreboard.ts';
import type { BoardSource } from '../../fleet/api/index.ts';
import type { Fleet, NodeStorage } from '../../fleet/index.ts';
import type { BoardHeading, BoardView } from '../../lib/model/comparison.ts';
import { type Message, type ReplayOutcome, stateKey } from '../common/topic.ts';

export const REPLAYS_KEPT = 10;
// A board is some 20 KB, so it is not written at every interval. A crash loses no more than this.
const SAVE_EVERY_MS = 120_000;
const NEVER = Number.NEGATIVE_INFINITY;

/** The scores of all predictors on one live topic, or on one replay. */
export interface Board {
  /** A live board keeps its ID through deploys and restarts. */
  id: string;
  /** The live topic, or the one that a replay stands for. */
  topic: string;
  replay: unknown;
  /** The file that the replay plays. */
  trace?: string;
  rules: Rules;
  /** In seconds. */
  interval: number;
  scores: Scoreboard;
  /** The rules and the interval as text. The scores start again when it changes. */
  terms: string;
  /** A digest of the predictors' names and settings. The scores start again when it changes too. */
  lineUp: string;
  /** In monotonic milliseconds. */
  reportedAt: number;
  savedAt: number;
  /** When the scores last changed, in Unix milliseconds. */
  updated: number;
}

interface StoredBoard {
  heading: BoardHeading;
  details: Omit<BoardView, keyof BoardHeading>;
  terms: string;
  /** A board that was stored without one goes on with any predictors. */
  lineUp?: string;
  tally: Tally;
}

interface ScoreboardNode {
  id: string;
  name(): string;
  fleet: Fleet;
  /** The boards that are being scored, which go on through a deploy. */
  open: Map<string, Board>;
  lineUp(): string;
  rulesFor(topic: string, isReplay: boolean): Rules;
  inChargeOf(topic: string): string | undefined;
}

/** One node's boards. Those being scored are in memory, and the store has the live ones and the latest replays. */
export class Boards implements BoardSource {
  readonly #node: ScoreboardNode;
  readonly #store: NodeStorage;
  readonly #open: Map<string, Board>;
  readonly #stored: Map<string, BoardHeading>;

  constructor(node: ScoreboardNode) {
    this.#node = node;
    this.#store = node.fleet.storage;
    this.#stored = new Map(this.#store.boards.headings(node.id).map((heading) => [heading.id, heading]));
    this.#open = node.open;
  }

  headings(): BoardHeading[] {
    const open = this.#scored().map((board) => [board.id, this.#headingOf(board)] as const);
    const scoreboard = this.#node.name();
    return [...new Map([...this.#stored, ...open]).values()].map((heading) => ({ ...heading, scoreboard }));
  }

  board(id: string): BoardView | undefined {
    const board = this.#scored().find((each) => each.id === id);
    const stored = board ? this.#snapshot(board) : this.#load(id);
    return stored && { ...stored.heading, scoreboard: this.#node.name(), ...stored.details };
  }

  /** Returns the board that scores the message, and begins one if need be. */
  open(topic: string, { replay }: Message, interval: number): Board {
    const key = stateKey(topic, { replay });
    const rules = this.#node.rulesFor(topic, Boolean(replay));
    // Stored history may change its interval part-way, and is still one replay.
    const terms = JSON.stringify([rules, replay ? null : interval]);
    const lineUp = this.#node.lineUp();
    let board = this.#open.get(key);
    if (board?.terms !== terms || board.lineUp !== lineUp) {
      const id = createHash('sha256').update(`${this.#node.id} ${key}`).digest('hex').slice(0, 16);
      const stored = board || replay ? undefined : this.#load(id);
      const tally = stored?.terms === terms && (stored.lineUp ?? lineUp) === lineUp ? stored.tally : undefined;
      // The chart goes on past a change of predictors, since it shows what they said at the time.
      const chart = board?.terms === terms ? board.scores.chart() : stored?.details.chart;
      const scores = new Scoreboard(rules, chart, tally);
      const updated = stored?.heading.updated ?? 0;
      board = { id, topic, replay, rules, interval, terms, lineUp, scores, reportedAt: NEVER, savedAt: NEVER, updated };
    }
    this.#open.set(key, board);
    return board;
  }

  /** Notes that the board's scores have changed, and stores a live board from time to time. */
  changed(board: Board): void {
    board.updated = Date.now();
    if (board.replay) board.trace ??= this.#node.fleet.comparisons.traceOf(String(board.replay));
    if (board.replay || performance.now() - board.savedAt < SAVE_EVERY_MS) return;
    // The first wait is random, or the boards of all services would be written in the same turn.
    const isFirst = board.savedAt === NEVER;
    board.savedAt = performance.now() - (isFirst ? Math.random() * SAVE_EVERY_MS : 0);
    if (!isFirst) this.#save(board);
  }

  /** Finishes and stores the boards of a replay that has ended, and returns them. */
  endReplay(mark: string, outcome: ReplayOutcome): Board[] {
    const ended = this.#take(({ replay }) => replay === mark);
    for (const board of ended) {
      board.scores.finish();
      this.changed(board);
      if (board.scores.intervals > 0) this.#save(board, outcome);
    }
    return ended;
  }

  /** Deletes the live board of one topic, or of all, from the store too. */
  clear(only: string | undefined): void {
    const matches = ({ topic, replay }: Board | BoardHeading): boolean => !replay && topic === (only ?? topic);
    this.#take(matches);
    for (const { id } of [...this.#stored.values()].filter(matches)) this.#delete(id);
  }

  close(): void {
    for (const board of this.#scored()) this.#save(board, board.replay ? 'stopped' : 'live');
    this.#take(({ replay }) => Boolean(replay));
  }

  #scored(): Board[] {
    return [...this.#open.values()].filter(({ scores }) => scores.intervals > 0);
  }

  #take(matches: (board: Board) => boolean): Board[] {
    const taken = [...this.#open].filter(([, board]) => matches(board));
    for (const [key] of taken) this.#open.delete(key);
    return taken.map(([, board]) => board);
  }

  #headingOf({ id, topic, replay, trace, scores, updated }: Board): BoardHeading {
    const heading = { id, scoreboard: this.#node.name(), topic, intervals: scores.intervals, updated };
    if (!replay) return { ...heading, state: 'live' };
    return { ...heading, state: 'replaying', replay: { mark: String(replay), trace } };
  }

  #snapshot(board: Board, state?: BoardHeading['state']): StoredBoard {
    const { topic, replay, rules, interval, scores, terms, lineUp } = board;
    const inCharge = replay ? undefined : this.#node.inChargeOf(topic);
    const { order, goal } = rules;
    return {
      heading: { ...this.#headingOf(board), ...(state && { state }) },
      details: {
        order,
        goal,
        interval,
        capacity: scores.capacity(interval),
        inCharge,
        ranking: scores.ranking(),
        chart: scores.chart(),
      },
      terms,
      lineUp,
      tally: scores.tally(),
    };
  }

  #load(id: string): StoredBoard | undefined {
    const stored = this.#stored.has(id) ? this.#store.boards.get<StoredBoard>(this.#node.id, id) : undefined;
    // Retention may have pruned it.
    if (!stored) this.#stored.delete(id);
    return stored;
  }

  #save(board: Board, state?: BoardHeading['state']): void {
    const snapshot = this.#snapshot(board, state);
    this.#stored.set(board.id, snapshot.heading);
    this.#store.record(() => this.#store.boards.put(this.#node.id, snapshot));
    if (!board.replay) return;
    const replays = [...this.#stored.values()].filter(({ replay }) => replay);
    for (const { id } of replays.sort((a, b) => a.updated - b.updated).slice(0, -REPLAYS_KEPT)) this.#delete(id);
  }

  #delete(id: string): void {
    if (this.#stored.delete(id)) this.#store.record(() => this.#store.boards.delete(this.#node.id, id));
  }
}
