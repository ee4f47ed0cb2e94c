import { type Rules, Scoreboard } from '../../backtest/scoreboard.ts';
import type { Message } from '../common/define-node.ts';
import { remember, stateKey } from '../common/topic.ts';

export interface Board {
  /** The live topic, or the one that a replay stands for. */
  topic: string;
  replay: unknown;
  scores: Scoreboard;
  /** What the scores rest on. They start again when it changes. */
  terms: string;
  reportedAt: number;
}

/** A scoreboard for each live topic, and for each replay. */
export class Boards {
  readonly #rulesFor: (topic: string) => Rules;
  readonly #boards = new Map<string, Board>();

  constructor(rulesFor: (topic: string) => Rules) {
    this.#rulesFor = rulesFor;
  }

  for(topic: string, { replay }: Message, interval: number): Board {
    const key = stateKey(topic, { replay });
    const rules = this.#rulesFor(topic);
    // Stored history may change its interval part-way, and is still one replay.
    const terms = JSON.stringify([rules.sizing?.service, replay ? null : interval]);
    const known = this.#boards.get(key);
    const board =
      known?.terms === terms
        ? known
        : { topic, replay, terms, scores: new Scoreboard(rules), reportedAt: Number.NEGATIVE_INFINITY };
    remember(this.#boards, key, board);
    return board;
  }

  /** Removes the boards that match, and returns them. */
  take(matches: (board: Board) => boolean): Board[] {
    const taken = [...this.#boards].filter(([, board]) => matches(board));
    for (const [key] of taken) this.#boards.delete(key);
    return taken.map(([, board]) => board);
  }
}
