import type { Counted } from '../replay.ts';

/** As the predictor sent it, unchecked. */
export type RawForecast = { payload: unknown; spread?: unknown };

/** One interval's demand, and what each predictor then said of the next. */
type Round = Counted & { forecasts: Map<string, RawForecast> };
/** `actual` is the demand that then came. It is undefined before a gap. */
export type ClosedRound = Round & { actual: number | undefined };

/** How many intervals a forecast may trail the newest and still count. */
export const MAX_OPEN_ROUNDS = 8;

/** Puts forecasts that arrive in any order back into the order of time. */
export class Rounds {
  readonly #open: Round[] = [];
  #closedUpTo = Number.NEGATIVE_INFINITY;

  /** False if the forecast's round has closed. */
  add(predictor: string, counted: Counted, forecast: RawForecast): boolean {
    if (counted.time <= this.#closedUpTo) return false;
    let round = this.#open.find(({ time }) => time === counted.time);
    if (!round) {
      round = { ...counted, forecasts: new Map() };
      this.#open.push(round);
      this.#open.sort((a, b) => a.time - b.time);
    }
    round.forecasts.set(predictor, forecast);
    return true;
  }

  /** The oldest round, once nothing more is to be expected for it. */
  takeComplete(awaited: readonly string[]): ClosedRound | undefined {
    const isComplete = this.#actualDemand() !== undefined && awaited.every((id) => this.#open[0]?.forecasts.has(id));
    return isComplete || this.#open.length > MAX_OPEN_ROUNDS + 1 ? this.take() : undefined;
  }

  take(): ClosedRound | undefined {
    const actual = this.#actualDemand();
    const round = this.#open.shift();
    if (!round) return undefined;
    this.#closedUpTo = round.time;
    return { ...round, actual };
  }

  #actualDemand(): number | undefined {
    const [first, next] = this.#open;
    return first && next && Math.abs(next.time - first.time - first.interval * 1000) < 1 ? next.demand : undefined;
  }
}
