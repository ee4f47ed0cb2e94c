import type { Spread } from '../../lib/model/spread.ts';
import { instancesFor } from '../../lib/optimizer/sizing.ts';
import type { Score } from './result.ts';
import { Supply } from './supply.ts';

/** The fleet that a trace is played against. */
export interface Conditions {
  /** Of one instance, in one interval. */
  capacity: number;
  /** In seconds, as is `startup`. */
  interval: number;
  startup: number;
  warm: number;
  max: number;
  firstScored: number;
}

/** What a predictor's node would send. */
export interface Foresight {
  load: number;
  spread?: Spread;
}

/** What a policy is told when a row has ended. */
export interface RowEnd {
  row: number;
  demand: number;
  current: number;
  /** On average during the row. */
  ready: number;
  /** Of the policy's predictor, if it has one. */
  forecast: Foresight | undefined;
}

export interface Scaler {
  /** The count for the first row. */
  first: number;
  next(ended: RowEnd): number;
  /** The count after a gap, if it is not simply held. */
  afterGap?(row: number): number;
}

// What a plan's column can hold.
const MOST_INSTANCES = 2 ** 31 - 1;

/** One policy at one setting, going through a trace row by row. */
export class Trial {
  readonly counts: Int32Array;
  readonly #scaler: Scaler;
  readonly #conditions: Conditions;
  readonly #supply: Supply;
  readonly #sums = { demand: 0, unserved: 0, instances: 0, warm: 0, needed: 0, changes: 0 };
  #count: number;

  constructor(scaler: Scaler, conditions: Conditions, rows: number) {
    this.counts = new Int32Array(rows);
    this.#scaler = scaler;
    this.#conditions = conditions;
    this.#count = this.#limited(scaler.first);
    this.#supply = new Supply(conditions.startup / conditions.interval, conditions.warm, conditions.max, this.#count);
  }

  /** Rows must come in order. */
  play(row: number, demand: number | null, forecast: Foresight | undefined): void {
    const current = this.#count;
    this.counts[row] = current;
    const ready = this.#supply.run(row, current);
    if (demand === null) {
      this.#count = this.#limited(this.#scaler.afterGap?.(row) ?? current);
      return;
    }
    this.#count = this.#limited(this.#scaler.next({ row, demand, current, ready, forecast }));
    const { capacity, firstScored } = this.#conditions;
    if (row < firstScored) return;
    const sums = this.#sums;
    sums.demand += demand;
    sums.unserved += Math.max(demand - ready * capacity, 0);
    sums.instances += current;
    sums.warm += this.#supply.poolBeside(current);
    sums.needed += Math.max(instancesFor(demand, capacity), 1);
    if (row > 0 && current !== this.counts[row - 1]) sums.changes += 1;
  }

  get score(): Score {
    const { demand, unserved, instances, warm, needed, changes } = this.#sums;
    const hours = this.#conditions.interval / 3600;
    return {
      unserved: demand > 0 ? unserved / demand : 0,
      instanceHours: instances * hours,
      warmHours: warm * hours,
      cost: needed > 0 ? instances / needed : 1,
      changes,
    };
  }

  #limited(count: number): number {
    return Math.min(Math.max(count, 1), this.#conditions.max, MOST_INSTANCES);
  }
}
