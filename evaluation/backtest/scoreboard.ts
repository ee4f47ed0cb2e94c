import { instanceCapacity, scalesOnCpu } from '../../lib/model/capacity.ts';
import type { BoardChart, BoardView, PredictorScore, RANK_ORDERS } from '../../lib/model/comparison.ts';
import { GOAL_TOLERANCE } from '../../lib/model/comparison-limits.ts';
import { EdgetideError } from '../../lib/model/errors.ts';
import type { Counted } from './replay.ts';
import { ChartHistory } from './scoreboard/chart-history.ts';
import { Contestant, type Sizing, serviceAt, type Totals } from './scoreboard/contestant.ts';
import { type ClosedRound, MAX_OPEN_ROUNDS, type RawForecast, Rounds } from './scoreboard/rounds.ts';

type RankOrder = (typeof RANK_ORDERS)[number];

type Standing = PredictorScore & { error: number };

/** Sorts best first. By goal, predictors that meet it are ranked by instance time, and the rest by unserved demand. */
export function rank(standings: Standing[], intervals: number, order: RankOrder, goal: number): Standing[] {
  const keysOf = ({ error, unserved, instanceHours, missed, silent }: Standing): number[] => {
    // An absent predictor goes last, because observed demand stood in for most of its forecasts.
    const isAbsent = Number(silent || missed > intervals / 2);
    if (order === 'error' || unserved === null || instanceHours === null) return [isAbsent, error];
    return [isAbsent, Math.max(unserved, goal * GOAL_TOLERANCE), instanceHours, unserved, error];
  };
  return standings.toSorted((a, b) => {
    const theirs = keysOf(b);
    const differences = keysOf(a).map((key, i) => key - Number(theirs[i]));
    return differences.find(Boolean) ?? a.predictor.localeCompare(b.predictor);
  });
}

export const MOST_PREDICTORS = 64;

export interface Rules {
  /** Without `sizing`, only the forecast error is scored. */
  sizing: Sizing | undefined;
  order: RankOrder;
  /** The share of demand that may go unserved. */
  goal: number;
  /** Intervals that go unscored after a predictor joins. */
  warmUp: number;
}

/** The sums behind a ranking, as plain data. */
export interface Tally {
  intervals: number;
  demand: number;
  totals: [predictor: string, totals: Totals][];
}

/** Scores the predictors of one series of demand, all on the same intervals. It keeps sums, and a bounded chart. */
export class Scoreboard {
  readonly #rules: Rules;
  readonly #contestants = new Map<string, Contestant>();
  readonly #history: ChartHistory;
  #rounds = new Rounds();
  #closed = 0;
  #intervals = 0;
  #demand = 0;

  /** Continues from an earlier scoreboard's `chart` and `tally`, if they are given. */
  constructor(rules: Rules, chart?: BoardChart, tally?: Tally) {
    this.#rules = rules;
    this.#history = new ChartHistory(chart, tally?.intervals);
    for (const [name, totals] of tally?.totals ?? [])
      this.#contestants.set(name, Object.assign(new Contestant(rules.sizing), { totals }));
    this.#intervals = tally?.intervals ?? 0;
    this.#demand = tally?.demand ?? 0;
  }

  /** How many intervals have been scored since the last predictor joined. */
  get intervals(): number {
    return this.#intervals;
  }

  /** Takes a predictor's forecast, made after the interval `counted`. Returns whether the scores have changed. */
  add(predictor: string, counted: Counted, forecast: RawForecast): boolean {
    const contestant = this.#contestants.get(predictor) ?? this.#join(predictor);
    contestant.noteForecast(this.#rounds.add(predictor, counted, forecast));
    const awaited = [...this.#contestants].filter(([, { isSilent }]) => !isSilent);
    // If every predictor is late, the clock has stepped back.
    if (awaited.every(([, { late }]) => late > MAX_OPEN_ROUNDS)) this.#rounds = new Rounds();
    const names = awaited.map(([name]) => name);
    return this.#closeEach(() => this.#rounds.takeComplete(names));
  }

  /** Scores the rounds that are still open, for when no more forecasts will come. */
  finish(): void {
    this.#closeEach(() => this.#rounds.take());
  }

  ranking(): PredictorScore[] {
    const { sizing, order, goal } = this.#rules;
    const share = (requests: number): number => requests / (this.#demand || 1);
    const standings = [...this.#contestants].map(([predictor, { totals, isSilent, fault }]) => ({
      predictor,
      error: share(totals.error),
      unserved: sizing ? share(totals.unserved) : null,
      instanceHours: sizing ? totals.instanceSeconds / 3600 : null,
      missed: totals.missed,
      silent: isSilent,
      ...(fault !== undefined && { fault }),
    }));
    const ranked = rank(standings, this.#intervals, order, goal);
    // With no demand, errors still give the order, but they are a share of nothing.
    return this.#demand > 0 ? ranked : ranked.map((standing) => ({ ...standing, error: null }));
  }

  /** What one instance is taken to serve in an interval of that many seconds, if that is known. */
  capacity(interval: number): BoardView['capacity'] {
    const service = this.#rules.sizing && serviceAt(this.#rules.sizing, interval);
    return service && { each: instanceCapacity(service, interval), isCpu: scalesOnCpu(service) };
  }

  chart(): BoardChart {
    return this.#history.chart([...this.#contestants.keys()]);
  }

  tally(): Tally {
    const totals: Tally['totals'] = [...this.#contestants].map(([name, { totals }]) => [name, { ...totals }]);
    return { intervals: this.#intervals, demand: this.#demand, totals };
  }

  /** Adds a predictor and resets all scores, because sums over different intervals cannot be compared. */
  #join(predictor: string): Contestant {
    if (this.#contestants.size >= MOST_PREDICTORS) {
      const problem = `A scoreboard takes ${MOST_PREDICTORS} predictors at most.`;
      throw new EdgetideError('invalid', problem, 'Wire fewer to it, and send it msg.reset.');
    }
    for (const other of this.#contestants.values()) other.reset();
    this.#history.reset();
    this.#closed = this.#intervals = this.#demand = 0;
    const contestant = new Contestant(this.#rules.sizing);
    this.#contestants.set(predictor, contestant);
    return contestant;
  }

  #closeEach(next: () => ClosedRound | undefined): boolean {
    const before = this.#intervals;
    for (let round = next(); round; round = next()) {
      const isScored = ++this.#closed > this.#rules.warmUp;
      const forecasts = new Map<string, number | null>();
      for (const [name, contestant] of this.#contestants)
        forecasts.set(name, contestant.play(round, round.forecasts.get(name), isScored));
      if (!isScored || round.actual === undefined) continue;
      this.#intervals++;
      this.#demand += round.actual;
      const { time, interval, actual } = round;
      this.#history.add({ time: time + interval * 1000, interval, demand: actual }, forecasts);
    }
    return this.#intervals > before;
  }
}
