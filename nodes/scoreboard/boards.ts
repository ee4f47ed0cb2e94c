import { createHash } from 'node:crypto';
import { type Rules, Scoreboard } from '../../evaluation/backtest/scoreboard.ts';
import type { Message } from '../common/topic.ts';
import { remember, stateKey } from '../common/topic.ts';
import type { Archive } from './archive.ts';

export interface Board {
  /** A live board's stays the same through deploys and restarts. */
  id: string;
  /** The live topic, or the one that a replay stands for. */
  topic: string;
  replay: unknown;
  /** The file that its replay plays. */
  trace?: string;
  rules: Rules;
  /** In seconds. */
  interval: number;
  scores: Scoreboard;
  /** What the scores rest on. They start again when it changes. */
  terms: string;
  /** Monotonic milliseconds. */
  reportedAt: number;
  savedAt: number;
  /** When its scores last changed, in Unix milliseconds. */
  updated: number;
}

export interface Setting {
  node: string;
  rulesFor(topic: string): Rules;
  archive: Archive;
  /** Whether stored scores go on. After a deploy, which may have changed any predictor, only the chart does. */
  resumes: boolean;
}

/** A scoreboard for each live topic, and for each replay. */
export class Boards {
  readonly #setting: Setting;
  readonly #boards = new Map<string, Board>();

  constructor(setting: Setting) {
    this.#setting = setting;
  }

  all(): Board[] {
    return [...this.#boards.values()];
  }

  for(topic: string, { replay }: Message, interval: number): Board {
    const { node, rulesFor, archive, resumes } = this.#setting;
    const key = stateKey(topic, { replay });
    const rules = rulesFor(topic);
    // Stored history may change its interval part-way, and is still one replay.
    const terms = JSON.stringify([rules, replay ? null : interval]);
    let board = this.#boards.get(key);
    if (board?.terms !== terms) {
      const id = createHash('sha256').update(`${node} ${key}`).digest('hex').slice(0, 16);
      const saved = board || replay ? undefined : archive.get(id);
      const tally = resumes && saved?.terms === terms ? saved.tally : undefined;
      const scores = new Scoreboard(rules, saved?.details.chart, tally);
      const [never, updated] = [Number.NEGATIVE_INFINITY, saved?.heading.updated ?? 0];
      board = { id, topic, replay, rules, interval, terms, scores, reportedAt: never, savedAt: never, updated };
    }
    remember(this.#boards, key, board);
    return board;
  }

  /** Removes the boards that match, and returns them. */
  take(matches: (board: Board) => boolean): Board[] {
    const taken = [...this.#boards].filter(([, board]) => matches(board));
    for (const [key] of taken) this.#boards.delete(key);
    return taken.map(([, board]) => board);
  }

  /** The live board of one topic, or of all; from the store too. */
  clear(only: string | undefined): void {
    const { archive } = this.#setting;
    const matches = ({ topic, replay }: { topic: string; replay?: unknown }): boolean =>
      !replay && topic === (only ?? topic);
    this.take(matches);
    for (const { id } of archive.headings().filter(matches)) archive.delete(id);
  }
}
