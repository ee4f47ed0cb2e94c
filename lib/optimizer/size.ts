import type { CorePin } from '../model/decision.ts';
import { type Service, withinLimits } from '../model/service.ts';
import { isCertain, type Spread } from '../model/spread.ts';
import { type Damped, type Damping, type DampingState, damp } from './damping.ts';
import { type Account, type Bet, DEFAULT_GOAL, headRoomFor, NEW_ACCOUNT, settle } from './goal.ts';
import type { Following } from './load/follow.ts';
import { instancesFor, instancesWorthRunning } from './sizing.ts';

export interface Policy {
  damping?: Damping;
  core?: CorePin;
  /** The share of demand that may go unserved, where a forecast has a spread. */
  goal?: number;
  /** Fixes the head-room that the goal would steer, to trace a curve of cost against unserved demand. */
  headRoom?: number;
  /** The most starts a minute, over time, for a service with no `capacity`. */
  starts?: number;
}

/** What the optimizer remembers of one service. */
export interface SizingState {
  peaks?: DampingState;
  account?: Account;
  /** The last decision that the goal steered, until its interval has ended. */
  bet?: Bet & { count: number };
  /** For a service with no `capacity`, as is the last `forecast` of its demand. */
  following?: Following;
  forecast?: number;
}

/** The numbers that one count rests on. Demand and capacity are per interval. */
export interface Question {
  load: number;
  spread?: Spread;
  /** The capacity of one instance. */
  capacity: number;
  /** A lower bound on the count, as in a mix, where each build needs instances of its own. */
  least?: number;
  limits: Pick<Service['replicas'], 'min' | 'max'>;
  current: number;
  /** The demand and ready count of the interval that has just ended. Each interval is given only once. */
  served?: { demand: number; ready: number };
  now: number;
}

export interface Sized {
  state: SizingState;
  /** The count before the limits, within the limits, and after damping. */
  needed: number;
  limited: number;
  count: number;
  headRoom?: number;
  hold?: Damped['hold'];
}

/** Works out a decision's count. `decide` adds the reason. */
export function size(state: SizingState | undefined, question: Question, policy: Policy): Sized {
  const { load, spread, capacity, limits, now } = question;
  const { damping, core, goal = DEFAULT_GOAL } = policy;
  const account = accountAfter(state, question);
  const isSure = spread !== undefined && isCertain(spread);
  const headRoom = spread && !isSure ? (policy.headRoom ?? headRoomFor(account ?? NEW_ACCOUNT, goal)) : undefined;
  const worth = spread && headRoom ? instancesWorthRunning(spread, capacity, headRoom) : instancesFor(load, capacity);
  const needed = Math.max(worth, question.least ?? 0);
  const within = (count: number): number => withinLimits(count, { replicas: limits });
  const limited = within(Math.max(needed, core?.count ?? 0));
  const need = { count: limited, demand: load, capacity, current: within(question.current), max: limits.max, now };
  // Damping guards against a fall that may be noise, so a certain forecast skips its hold.
  const damped = damping && damp(isSure ? [] : state?.peaks, need, damping);
  const count = damped?.count ?? limited;
  const isSteered = spread && headRoom && policy.headRoom === undefined;
  const bet = isSteered ? { spread, headRoom, count } : question.served ? undefined : state?.bet;
  return { state: { peaks: damped?.state, account, bet }, needed, limited, count, headRoom, hold: damped?.hold };
}

function accountAfter(state: SizingState | undefined, { served, capacity, limits }: Question): Account | undefined {
  const { account = NEW_ACCOUNT, bet } = state ?? {};
  if (!bet || !served) return state?.account;
  const { ready } = served;
  // No head-room could have served what is beyond the maximum.
  const demand = Math.min(served.demand, limits.max * capacity);
  const assured = (ready > bet.count ? ready : limits.min) * capacity;
  return settle(account, bet, { demand, unserved: Math.max(demand - ready * capacity, 0), capacity, assured });
}
