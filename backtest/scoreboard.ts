import { EdgetideError } from '../model/errors.ts';
import type { Counted } from './replay/recording.ts';
import { Contestant, type Sizing } from './scoreboard/contestant.ts';
import { type RankOrder, rank, type Standing } from './scoreboard/ranking.ts';
import { type ClosedRound, type Forecast, MOST_OPEN, Rounds } from './scoreboard/rounds.ts';

export const MOST_PREDICTORS = 64;

export interface Rules {
  /** Without it, only forecast error is scored. */
  sizing: Sizing | undefined;
  order: RankOrder;
  /** The share of demand that may go unserved. */
  goal: number;
  /** Intervals that go unscored after a predictor joins. */
  warmUp: number;
}

/** Scores the predictors of one series of demand, all on the same intervals. It keeps sums, not history. */
export class Scoreboard {
  readonly #rules: Rules;
  readonly #contestants = new Map<string, Contestant>();
  #rounds = new Rounds();
  #closed = 0;
  #intervals = 0;
  #demand = 0;

  constructor(rules: Rules) {
    this.#rules = rules;
  }

  /** How many have been scored since the last predictor joined. */
  get intervals(): number {
    return this.#intervals;
  }

  /** Takes what a predictor said after the interval `counted`. True if the scores have changed. */
  add(predictor: string, counted: Counted, forecast: Forecast): boolean {
    const contestant = this.#contestants.get(predictor) ?? this.#join(predictor);
    contestant.heard(this.#rounds.add(predictor, counted, forecast));
    const awaited = [...this.#contestants].filter(([, { isSilent }]) => !isSilent);
    // When all of them are late, it is the clock that has stepped back.
    if (awaited.every(([, { late }]) => late > MOST_OPEN)) this.#rounds = new Rounds();
    const names = awaited.map(([name]) => name);
    return this.#closeEach(() => this.#rounds.takeComplete(names));
  }

  /** Scores what is still open, since nothing more will come. */
  finish(): void {
    this.#closeEach(() => this.#rounds.take());
  }

  ranking(): Standing[] {
    const { sizing, order, goal } = this.#rules;
    const share = (requests: number): number => requests / (this.#demand || 1);
    const standings = [...this.#contestants].map(([predictor, { totals, isSilent }]) => ({
      predictor,
      error: share(totals.error),
      unserved: sizing ? share(totals.unserved) : null,
      instanceHours: sizing ? totals.instanceSeconds / 3600 : null,
      missed: totals.missed,
      silent: isSilent,
    }));
    return rank(standings, this.#intervals, order, goal);
  }

  /** Sums over different intervals cannot be compared, so all begin again. */
  #join(predictor: string): Contestant {
    if (this.#contestants.size >= MOST_PREDICTORS) {
      const problem = `A scoreboard takes ${MOST_PREDICTORS} predictors at most.`;
      throw new EdgetideError('invalid', problem, 'Wire fewer to it, and send it msg.reset.');
    }
    for (const other of this.#contestants.values()) other.startOver();
    this.#closed = this.#intervals = this.#demand = 0;
    const contestant = new Contestant(this.#rules.sizing);
    this.#contestants.set(predictor, contestant);
    return contestant;
  }

  #closeEach(next: () => ClosedRound | undefined): boolean {
    const before = this.#intervals;
    for (let round = next(); round; round = next()) {
      const isScored = ++this.#closed > this.#rules.warmUp;
      for (const [name, contestant] of this.#contestants) contestant.play(round, round.forecasts.get(name), isScored);
      if (!isScored || round.outcome === undefined) continue;
      this.#intervals++;
      this.#demand += round.outcome;
    }
    return this.#intervals > before;
  }
}
