import type { Errand, Visit } from '../visit.ts';

export interface Request extends Visit {
  /** The planned arrival, in Unix milliseconds. */
  time: number;
  /** How late it began, in milliseconds. */
  lag: number;
}

/** One thread's part of a play. */
export interface Share extends Errand {
  /** In order, in milliseconds after the start. */
  arrivals: number[];
  /** The start, in Unix milliseconds. */
  startAt: number;
  /** The start, by `steadyNow`. */
  steadyStart: number;
}

export interface Outcome {
  requests: Request[];
  /** How many of them ran in a thread that had next to no time to spare. */
  crowded: number;
}

/** Without a share, it stops that play. */
export interface Order {
  play: number;
  share?: Share;
}

export interface Report extends Outcome {
  play: number;
  isLast: boolean;
}

/** Milliseconds on a clock that all threads share, and that is never set. */
export function steadyNow(): number {
  return Number(process.hrtime.bigint()) / 1e6;
}
