import type { Spread } from '../model/spread.ts';
import { instancesWorthRunning } from './sizing.ts';

export const DEFAULT_GOAL = 0.01;

// Head-room is given as N: an instance runs if it is expected to be busy 1/N of the time. Smooth demand meets a goal
// of 1% at about 10, and demand that is all spikes at about 1,000.
const HEAD_ROOM = { least: 1.25, first: 10, most: 1200 };
const RUNGS = 18;
// The past is forgotten over some 10,000 intervals: three days at 30 s.
const KEPT = 0.9999;
// In standard deviations. Where a few spikes made the losses, the next stretch may well hold more of them.
const CAUTION = 2.5;
// If even the most head-room would have missed the goal, losses a little above that head-room's are accepted.
const SLACK = { ofGoal: 0.15, ofLosses: 0.35 };
// One spike in a short past says little, so head-room is free to rise only after this many intervals.
const TRUSTED_AFTER = 500;
// Head-room may fall sooner, since a fall is undone as soon as demand goes unserved.
const FALLS_AFTER = 40;

/** What each head-room would have left unserved so far, in sums that slowly forget. */
export interface Account {
  intervals: number;
  demand: number;
  /** Losses beyond those that the head-room in force explains, as from slow starts. Damping makes it negative. */
  unexplained: number;
  /** By rung of head-room. */
  losses: number[];
  squares: number[];
}

/** What was decided for one interval. */
export interface Bet {
  spread: Spread;
  headRoom: number;
}

/** What happened in the interval of a bet. */
export interface Outturn {
  demand: number;
  unserved: number;
  /** The capacity of one instance. */
  capacity: number;
  /** What would have been served at any head-room, by the minimum or by a burst's instances. */
  assured: number;
}

const NO_LOSSES = new Array<number>(RUNGS).fill(0);
export const NEW_ACCOUNT: Account = { intervals: 0, demand: 0, unexplained: 0, losses: NO_LOSSES, squares: NO_LOSSES };

function headRoomAt(rung: number): number {
  return HEAD_ROOM.least * (HEAD_ROOM.most / HEAD_ROOM.least) ** (rung / (RUNGS - 1));
}

const HEAD_ROOMS = NO_LOSSES.map((_, rung) => headRoomAt(rung));

/** Interpolates the loss between two rungs, as `headRoomFor` does, so that the account corrects that error too. */
function lossBetween(losses: readonly number[], headRoom: number): number {
  const position = ((RUNGS - 1) * Math.log(headRoom / HEAD_ROOM.least)) / Math.log(HEAD_ROOM.most / HEAD_ROOM.least);
  const below = Math.max(Math.floor(position), 0);
  const [low = 0, high = 0] = [losses[below], losses[below + 1]];
  return low + (high - low) * (position - below);
}

export function settle(account: Account, bet: Bet, { demand, unserved, capacity, assured }: Outturn): Account {
  const lossAt = (headRoom: number): number =>
    Math.max(demand - Math.max(instancesWorthRunning(bet.spread, capacity, headRoom) * capacity, assured), 0);
  const losses: number[] = [];
  // Once one rung serves it all, so do those above it.
  while (losses.length < RUNGS && losses.at(-1) !== 0) losses.push(lossAt(Number(HEAD_ROOMS[losses.length])));
  return {
    intervals: account.intervals + 1,
    demand: account.demand * KEPT + demand,
    unexplained: account.unexplained * KEPT + unserved - lossBetween(losses, bet.headRoom),
    losses: account.losses.map((sum, rung) => sum * KEPT + (losses[rung] ?? 0)),
    squares: account.squares.map((sum, rung) => sum * KEPT * KEPT + (losses[rung] ?? 0) ** 2),
  };
}

/**
 * The least head-room that would have met the goal so far, with a margin for luck. It does not try to win back what a
 * spike has lost, which takes many times the instances for days.
 */
export function headRoomFor({ intervals, demand, unexplained, losses, squares }: Account, goal: number): number {
  if (demand === 0) return HEAD_ROOM.first;
  const risks = losses.map((loss, rung) => loss + CAUTION * Math.sqrt(Number(squares[rung])));
  const allowed = Math.max(
    goal * demand - unexplained,
    Number(risks.at(-1)) * (1 + SLACK.ofLosses) + SLACK.ofGoal * goal * demand,
  );
  const rung = risks.findIndex((risk) => risk <= allowed);
  const [tooMuch, fitting] = [Number(risks.at(rung - 1)), Number(risks[rung])];
  const found = headRoomAt(rung === 0 ? 0 : rung - (allowed - fitting) / (tooMuch - fitting));
  const trust = Math.min(intervals / (found > HEAD_ROOM.first ? TRUSTED_AFTER : FALLS_AFTER), 1);
  return HEAD_ROOM.first * (found / HEAD_ROOM.first) ** trust;
}
