import { ROUNDING_NOISE } from '../../model/capacity.ts';
import { type Service, withinLimits } from '../../model/service.ts';
import { type DampingState, damp } from '../damping.ts';
import { DEFAULT_GOAL } from '../goal.ts';
import { SHORT_MS } from './held.ts';
import { RATE_MS } from './means.ts';
import { allowedWaitMs, type Load, type Terms } from './meter.ts';
import { slotsForArrivals, slotsForBacklog } from './queueing.ts';

export const DEFAULT_STARTS = 6;

/** What the optimizer remembers of a service whose count follows its load. */
export interface Following {
  peaks: DampingState;
  /** The count that the peaks held. */
  count: number;
  /** Starts beyond the allowance. It lengthens the hold, and shortens it while it is negative. */
  debt: number;
  time: number;
}

export interface LoadQuestion {
  load: Load;
  terms: Terms;
  /** Arrivals a second. */
  forecast?: number;
  limits: Pick<Service['replicas'], 'min' | 'max'>;
  current: number;
  now: number;
}

export interface LoadPolicy {
  /** The share of requests that may wait too long, where instances start too slowly to take a backlog. */
  goal?: number;
  /** The most starts a minute, over time. */
  starts?: number;
}

/** The rule that asks for the most instances. */
export type Cause = 'idle' | 'backlog' | 'arrivals' | 'head-room' | 'margin' | 'cpu' | 'unknown' | 'trial';

export interface Followed {
  state: Following;
  cause: Cause;
  /** The count before any limit, then within what is known to help, and then as it is to be. */
  needed: number;
  useful: number;
  count: number;
  /** The seconds left of a hold that keeps the count above the need. */
  hold?: number;
}

// Instances are added once they are this busy, and none goes unless the rest would then be less busy than `kept`.
// What short requests take is known less exactly, so they need a wider gap for a steady load to keep its count.
const BUSY = { most: 0.9, kept: 0.82, keptIfShort: 0.68, cpu: 0.8, cpuKept: 0.6 };
// A backlog is sized to clear in a share of the allowed wait. Unless arrivals are rising it will soon ebb, so it may take
// more. One that a slow start cannot save is worked off in the time of a start.
const CLEAR = { rising: 0.75, steady: 0.85 };
const RISING = 1.3;
const KEPT_IN_A_STEP = 0.75;
// From a request joining a queue until the count has risen, and the time that a start may then have to spare.
const NOTICE_MS = 50;
const LEAST_SPARE_MS = 250;
const RECURRING = { times: 1.5, more: 3 };
const HOLD = { ms: 15_000, starts: 8, mostMs: 600_000 };
// Each `scale` starts of debt lengthen the hold by a factor of e. Aiming below the limit leaves room for the debt.
const DEBT = { scale: 14, least: -20, most: 80, heeded: 50, aim: 0.7 };

const whole = (count: number): number => Math.ceil(count - ROUNDING_NOISE);

type Needs = Partial<Record<Cause, number>>;

function needsAt(concurrency: number, serviceMs: number, question: LoadQuestion, goal: number): Needs {
  const { load, terms, forecast = 0, current } = question;
  const { handled } = load.learned;
  const waitMs = allowedWaitMs(terms, serviceMs);
  const spareMs = waitMs - terms.startMs - NOTICE_MS;
  const isQuick = spareMs >= LEAST_SPARE_MS;
  const isRising = load.rate > RISING * load.usualRate;
  const clearMs = Math.max(spareMs, (isRising ? CLEAR.rising : CLEAR.steady) * waitMs, terms.startMs);
  const slotsAt = (rate: number): number => (rate * serviceMs) / 1000;
  // A few seconds hold few requests, so their rate counts only beyond two standard deviations.
  const surely = load.rate - 2 * Math.sqrt(load.rate / ((2 * RATE_MS.recent) / 1000));
  const rate = Math.max(Math.min(load.rate, load.usualRate), serviceMs > waitMs ? 0 : surely);
  const kept = serviceMs < SHORT_MS ? BUSY.keptIfShort : BUSY.kept;
  const expected = slotsAt(Math.max(forecast, load.usualRate));
  // Requests that outlast a start change in number slowly, so room for those that arrive during one is enough.
  const during = slotsForArrivals((expected * terms.startMs) / serviceMs, 0, goal);
  const lasting = load.inFlight * Math.exp(-terms.startMs / serviceMs);
  const headRoom = Math.min(slotsForArrivals(expected, waitMs / serviceMs, goal), lasting + during);
  return {
    // Beyond what an instance is known to handle, requests may be waiting inside it.
    backlog: whole(slotsForBacklog(load.backlog, (clearMs / serviceMs) * (concurrency / handled)) / handled),
    arrivals: whole(slotsAt(rate) / concurrency / BUSY.most),
    'head-room': isQuick ? 0 : whole(headRoom / concurrency),
    margin: Math.min(whole(slotsAt(Math.min(load.usualRate, 2 * load.rate)) / concurrency / kept), current),
  };
}

/** Until requests have waited, instances go a few at a time. Slow answers keep those that the evidence cannot spare. */
function needsBeforeLimit({ load, terms, current }: LoadQuestion): Needs {
  const { handled, serviceMs = 0 } = load.learned;
  const held = Math.max(load.inFlight, (load.rate * serviceMs) / 1000);
  const stepped = Math.min(Math.floor(KEPT_IN_A_STEP * current), whole(held));
  const isSlow = serviceMs > allowedWaitMs(terms, 0);
  return { unknown: Math.min(Math.max(stepped, isSlow ? whole(held / (2 * handled)) : 0), current) };
}

function needsOf(question: LoadQuestion, goal: number): Needs {
  const { load, limits, current } = question;
  const { concurrency, serviceMs, handled } = load.learned;
  const needs = concurrency && serviceMs ? needsAt(concurrency, serviceMs, question, goal) : needsBeforeLimit(question);
  // A program that spins with no clients would otherwise call for one instance after another.
  if (load.inFlight > 0 || load.rate >= 0.1)
    needs.cpu = Math.max(whole(load.cpu / BUSY.cpu), Math.min(whole(load.cpu / BUSY.cpuKept), current));
  // A trial may well be for nothing, so it takes at most half of the room that is left.
  const most = Math.min(2 * current, whole((current + limits.max) / 2));
  if (load.isSuspect && load.ready >= current) needs.trial = Math.min(most, whole(load.inFlight / handled));
  return needs;
}

/** Works out the count for a service with no `capacity`. With no `state`, the current count begins a hold. */
export function follow(state: Following | undefined, question: LoadQuestion, policy: LoadPolicy): Followed {
  const { load, terms, limits, current, now } = question;
  const { goal = DEFAULT_GOAL, starts = DEFAULT_STARTS } = policy;
  const needs = needsOf(question, goal);
  let [cause, needed]: [Cause, number] = ['idle', 0];
  for (const [rule, count] of Object.entries(needs)) if (count > needed) [cause, needed] = [rule as Cause, count];
  const useful = Math.min(needed, load.learned.ceiling ?? Math.max(load.mostOfUse, current));
  // Instances that work off a backlog of long standing are not held, since arrivals like these will not need them again.
  const forArrivals = whole((RECURRING.times * load.offered + RECURRING.more) / load.learned.handled);
  const recurring = Math.min(useful, Math.max(...Object.values({ ...needs, backlog: forArrivals })));

  const minutes = Math.max(now - (state?.time ?? now), 0) / 60_000;
  const owed = Math.max((state?.debt ?? 0) - (minutes && DEBT.aim * starts * minutes), DEBT.least);
  const forStarts = HOLD.ms * (DEFAULT_STARTS / starts) * Math.exp(Math.min(owed, DEBT.heeded) / DEBT.scale);
  const holdSeconds = Math.min(Math.max(forStarts, HOLD.starts * terms.startMs), HOLD.mostMs) / 1000;
  const within = (count: number): number => withinLimits(count, { replicas: limits });
  const max = within(load.learned.ceiling ?? limits.max);
  const need = { count: within(recurring), demand: 0, capacity: 1, current: within(current), max, now };
  const { state: peaks, count: held, hold } = damp(state?.peaks, need, { holdSeconds, margin: 0 });
  const count = Math.max(held, within(useful));

  const debt = Math.min(owed + Math.max(held - (state?.count ?? current), 0), DEBT.most);
  const next = { peaks: peaks.filter((peak) => peak.count <= max), count: held, debt, time: now };
  return { state: next, cause, needed, useful, count, hold: count > within(useful) ? Number(hold) : undefined };
}
