import type { Spread } from '../model/spread.ts';
import { instancesWorthRunning } from './sizing.ts';

export const DEFAULT_GOAL = 0.01;

export const K = { forget: 0.0001, caution: 1, repay: 0.5, slack: 0.3, most: 800, prior: 20 };
// Head-room is given as N: an instance runs if it is expected to be busy 1/N of the time.
const RUNGS = 16;
const LEAST = 2;
const FIRST = 10;
const headRoomAt = (rung: number): number => LEAST * (K.most / LEAST) ** (rung / (RUNGS - 1));

/** Sums over the past, which slowly forget. */
export interface Account {
  demand: number;
  /** What went unserved, and what the head-room in force was expected to leave so. */
  lost: number;
  foreseen: number;
  /** What each rung of head-room would have left unserved, and the squares of that. */
  losses: number[];
  squares: number[];
  intervals: number;
}

/** What was decided for one interval. */
export interface Bet {
  spread: Spread;
  headRoom: number;
}

export const NEW_ACCOUNT: Account = {
  demand: 0,
  lost: 0,
  foreseen: 0,
  losses: new Array<number>(RUNGS).fill(0),
  squares: new Array<number>(RUNGS).fill(0),
  intervals: 0,
};

export interface Outturn {
  demand: number;
  unserved: number;
  capacity: number;
  /** Demand that a burst's instances would have served at any head-room. */
  rescued: number;
}

export function settle(account: Account, bet: Bet, { demand, unserved, capacity, rescued }: Outturn): Account {
  const kept = 1 - K.forget;
  const lossAt = (headRoom: number): number =>
    Math.max(demand - Math.max(Math.max(instancesWorthRunning(bet.spread, capacity, headRoom), 1) * capacity, rescued), 0);
  let last = Infinity;
  const losses = account.losses.map((_, rung) => {
    last = last > 0 ? lossAt(headRoomAt(rung)) : 0;
    return last;
  });
  return {
    demand: account.demand * kept + demand,
    lost: account.lost * kept + unserved,
    foreseen: account.foreseen * kept + lossAt(bet.headRoom),
    losses: account.losses.map((sum, rung) => sum * kept + Number(losses[rung])),
    squares: account.squares.map((sum, rung) => sum * kept * kept + Number(losses[rung]) ** 2),
    intervals: account.intervals + 1,
  };
}

export function headRoomFor(account: Account, goal: number): number {
  const { demand, lost, foreseen, losses, squares, intervals } = account;
  if (demand === 0) return FIRST;
  const risks = losses.map((loss, rung) => loss + K.caution * Math.sqrt(Number(squares[rung])));
  const budget = goal * demand;
  const allowed = Math.max(budget - (lost - foreseen) - K.repay * (lost - budget), Number(risks.at(-1)) + K.slack * budget);
  const rung = risks.findIndex((risk) => risk <= allowed);
  const [above = allowed, below = 0] = [risks[rung - 1], risks[rung]];
  const found = headRoomAt(rung === 0 ? 0 : rung - (allowed - below) / (above - below));
  return FIRST * (found / FIRST) ** (intervals / (intervals + K.prior));
}
