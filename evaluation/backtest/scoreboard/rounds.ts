import type { Counted } from '../replay.ts';

/** A forecast as the predictor sent it, not yet checked, or the error that it threw. */
export type RawForecast = { payload: unknown; spread?: unknown } | { fault: string };

/** One interval's demand, and each predictor's forecast of the next interval. */
type Round = Counted & { forecasts: Map<string, RawForecast> };
/** `actual` is the demand that then came. It is undefined before a gap. */
export type ClosedRound = Round & { actual: number | undefined };

/** How many intervals a forecast may trail the newest and still count. */
export const MAX_OPEN_ROUNDS = 8;

/** Takes forecasts in any order, and hands out their rounds in order of time. */
export class Rounds {
  readonly #open: Round[] = [];
  #closedUpTo = Number.NEGATIVE_INFINITY;

  /** Returns false if the forecast's round has already closed. */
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

  /** Closes and returns the oldest round, if it is complete or too old to wait for. */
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
