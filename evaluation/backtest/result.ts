import { isoTime } from '../charts/format.ts';
import type { Trace } from './trace.ts';

export const POLICY_NAMES = ['auto', 'ema', 'sarima', 'hpa', 'fixed', 'oracle'] as const;
/** Those that need no capacity, and so can play single requests. */
export const REQUEST_POLICY_NAMES = ['auto', 'hpa', 'knative', 'fixed'] as const;
/** On counts, `command` runs only when a command is given, and `knative` only when it is named. */
export const EVERY_POLICY_NAME = [...POLICY_NAMES, 'command', 'knative'] as const;
export type PolicyName = (typeof EVERY_POLICY_NAME)[number];

/** A score covers the rows after training that are not gaps. */
export interface Score {
  /** The share of demand above ready capacity, or of single requests that were late, from 0 to 1. */
  unserved: number;
  /** Counts starting and ready instances, but not warm ones. */
  instanceHours: number;
  warmHours: number;
  /** Instance time divided by the least that serves all demand, which is never under one instance. */
  cost: number;
  /** How often the count changed. */
  changes: number;
  /** Of single requests: the 99th percentile of their waits, in seconds. */
  p99Wait?: number;
  startsPerMinute?: number;
}

/** One policy at one value of its main setting. */
export interface Run {
  policy: PolicyName;
  setting: number;
  /** The setting in words, such as "goal 1%" or "target 80%". */
  words: string;
  /** Instances ordered for each row, from the rows before it. With single requests, their mean during the row. */
  counts: Int32Array | Float64Array;
  /** How many of each row's single requests were late. */
  late?: Float64Array;
  score: Score;
}

export interface Backtest {
  trace: Trace;
  /** In seconds. It is set even if the trace has no times. */
  interval: number;
  /** What one instance serves in one interval, on average if the requests are single. */
  capacity: number;
  /** How many single requests were played, if any were. */
  requests?: number;
  /** The first row that is scored. Earlier rows only train the policies. */
  firstScored: number;
  /** Each policy at its default setting, or the one given. */
  runs: Run[];
  /** Each policy over its whole range, from the least head-room to the most. Empty unless asked for. */
  sweep: Run[];
  /** What was assumed, in sentences. */
  notes: string[];
}

/** The unserved share at which policies are compared. */
export const COMPARED_AT = 0.01;

/** What a policy is faulted for: counts go unserved, while single requests wait. */
export function faultOf({ requests }: Pick<Backtest, 'requests'>): 'unserved' | 'late' {
  return requests === undefined ? 'unserved' : 'late';
}

type Outcome = Pick<Score, 'cost' | 'unserved'>;

/** Returns the scores that no other setting of the policy beats on both cost and unserved demand, cheapest first. */
export function frontierOf(sweep: Run[], policy: PolicyName): Score[] {
  return unbeaten(sweep.filter((run) => run.policy === policy).map((run) => run.score));
}

export function unbeaten<One extends Outcome>(scores: One[]): One[] {
  const frontier: One[] = [];
  for (const score of scores.toSorted((a, b) => a.cost - b.cost || a.unserved - b.unserved)) {
    if (score.unserved < (frontier.at(-1)?.unserved ?? Infinity)) frontier.push(score);
  }
  return frontier;
}

/** Interpolates the cost at an unserved share. Returns undefined if the frontier never gets that low. */
export function costAt(frontier: Outcome[], unserved: number): number | undefined {
  const index = frontier.findIndex((score) => score.unserved <= unserved);
  const [above, below] = [frontier[index - 1], frontier[index]];
  if (!above || !below) return below?.cost;
  return above.cost + ((below.cost - above.cost) * (above.unserved - unserved)) / (above.unserved - below.unserved);
}

/** Yields CSV lines, in which no field needs quoting. A gap has an empty demand. Rows with no time are numbered. */
export function* planLines({ rows }: Trace, runs: readonly Run[]): Generator<string> {
  yield `${['timestamp', 'demand', ...runs.map(({ policy, setting }) => `${policy}@${setting}`)].join()}\n`;
  for (const [row, { time, demand }] of rows.entries()) {
    const timestamp = time === undefined ? row + 1 : isoTime(time);
    yield `${timestamp},${demand ?? ''},${runs.map(({ counts }) => counts[row]).join()}\n`;
  }
}

export function waitText(seconds = 0): string {
  return `${seconds.toFixed(2)} s`;
}

export function costText(cost: number): string {
  return `${cost.toFixed(2)}×`;
}

export function unservedText(share: number): string {
  if (share === 0) return '0%';
  return share < 0.0001 ? '<0.01%' : `${(share * 100).toFixed(2)}%`;
}
