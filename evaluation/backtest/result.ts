import type { Trace } from './trace.ts';

export const POLICY_NAMES = ['auto', 'ema', 'sarima', 'hpa', 'fixed', 'oracle'] as const;
/** With the one that runs only when it is given a command. */
export const EVERY_POLICY_NAME = [...POLICY_NAMES, 'command'] as const;
export type PolicyName = (typeof EVERY_POLICY_NAME)[number];

/** Over the scored rows that are not gaps. */
export interface Score {
  /** The share of demand above ready capacity, from 0 to 1. */
  unserved: number;
  /** Starting and ready instances; warm ones are apart. */
  instanceHours: number;
  warmHours: number;
  /** Instance time over the least that serves everything, which has one instance when there is no demand. */
  cost: number;
  /** How often the count changed. */
  changes: number;
}

/** One policy at one value of its main setting. */
export interface Run {
  policy: PolicyName;
  setting: number;
  /** The setting in words, such as "goal 1%" or "target 80%". */
  words: string;
  /** Instances ordered for each row, from the rows before it. */
  counts: Int32Array;
  score: Score;
}

export interface Backtest {
  trace: Trace;
  /** In seconds, also where the trace has none. */
  interval: number;
  /** Of one instance, in one interval. */
  capacity: number;
  /** The rows before it only train the policies. */
  firstScored: number;
  /** Each policy at its default setting, or the one given. */
  runs: Run[];
  /** Each policy over its whole range, from the least head-room to the most. Empty unless asked for. */
  sweep: Run[];
  /** What was assumed, in sentences. */
  notes: string[];
}
