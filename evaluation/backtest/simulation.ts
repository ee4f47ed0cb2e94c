import { type Service, warmBeside } from '../../lib/model/service.ts';
import type { Spread } from '../../lib/model/spread.ts';
import { instancesFor } from '../../lib/optimizer/sizing.ts';
import type { Score } from './result.ts';

/** Simulates instances, which are ordered as an interval starts and ready after a start-up. Times are in intervals. */
export class InstancePool {
  readonly #startup: number;
  readonly #service: Pick<Service, 'replicas'>;
  #ready: number;
  #warm: number;
  /** Both lists are ordered by `due`, soonest first. */
  readonly #starting: StartingGroup[] = [];
  readonly #refilling: StartingGroup[] = [];

  constructor(startup: number, warm: number, max: number, first = 1) {
    this.#ready = first;
    this.#startup = startup;
    this.#service = { replicas: { min: 1, max, warm } };
    this.#warm = this.warmCountFor(first);
  }

  warmCountFor(count: number): number {
    return warmBeside(count, this.#service);
  }

  /** Sets the count for the interval `row`, and returns how many are ready on average during it. */
  run(row: number, count: number): number {
    if (this.#startup === 0) return count;
    this.#warm += takeDue(this.#refilling, row);
    this.#ready += takeDue(this.#starting, row);
    const change = count - this.#ready - sizeOf(this.#starting);
    if (change > 0) this.#grow(change, row);
    else this.#shrink(-change);
    this.#refill(count, row);
    return this.#starting.reduce((sum, { size, due }) => sum + size * Math.max(row + 1 - due, 0), this.#ready);
  }

  /** Resumes warm instances first, then takes those that are starting for the warm pool, and boots the rest. */
  #grow(wanted: number, row: number): void {
    const resumed = Math.min(wanted, this.#warm);
    this.#warm -= resumed;
    this.#ready += resumed;
    let left = wanted - resumed;
    for (const batch of this.#refilling) {
      const size = Math.min(batch.size, left);
      if (size > 0) this.#starting.push({ size, due: batch.due });
      batch.size -= size;
      left -= size;
    }
    if (left > 0) this.#starting.push({ size: left, due: row + this.#startup });
    this.#starting.sort((a, b) => a.due - b.due);
  }

  /** Cancels starting instances first. A ready one is paused, and stays in the warm pool if there is room. */
  #shrink(surplus: number): void {
    const stopped = surplus - dropLatest(this.#starting, surplus);
    this.#ready -= stopped;
    this.#warm += stopped;
  }

  #refill(count: number, row: number): void {
    const size = this.warmCountFor(count);
    this.#warm = Math.min(this.#warm, size);
    const lacking = size - this.#warm - sizeOf(this.#refilling);
    // As in the fleet, the warm pool refills only after the target count is ready.
    if (lacking > 0) this.#refilling.push({ size: lacking, due: (this.#starting.at(-1)?.due ?? row) + this.#startup });
    else dropLatest(this.#refilling, -lacking);
  }
}

/** Instances that will be ready at the time `due`. */
type StartingGroup = { size: number; due: number };

function sizeOf(batches: readonly StartingGroup[]): number {
  return batches.reduce((sum, { size }) => sum + size, 0);
}

function takeDue(batches: StartingGroup[], now: number): number {
  let taken = 0;
  while (batches[0] && batches[0].due <= now) taken += batches.shift()?.size ?? 0;
  return taken;
}

/** Removes up to `most` instances from the groups that are due last, and returns how many it removed. */
function dropLatest(batches: StartingGroup[], most: number): number {
  let left = most;
  for (let last = batches.at(-1); last && left > 0; last = batches.at(-1)) {
    const dropped = Math.min(last.size, left);
    last.size -= dropped;
    left -= dropped;
    if (last.size === 0) batches.pop();
  }
  return most - left;
}

/** The fleet that a trace is played against. */
export interface SimulatedFleet {
  /** What one instance serves in one interval. */
  capacity: number;
  /** In seconds, as is `startup`. */
  interval: number;
  startup: number;
  warm: number;
  max: number;
  firstScored: number;
}

/** What a predictor's node would send. */
export type LoadForecast = { load: number; spread?: Spread };

/** What a policy is told when a row ends. `ready` is the mean during the row. */
type FinishedRow = Record<'row' | 'demand' | 'current' | 'ready', number> & { forecast: LoadForecast | undefined };

export interface Scaler {
  /** The count for the first row. */
  first: number;
  next(ended: FinishedRow): number;
  /** Returns the count after a gap. Without this method, the count is held. */
  afterGap?(row: number): number;
}

// The largest count that `counts`, an Int32Array, can hold.
const MAX_INSTANCES = 2 ** 31 - 1;

/** Plays a trace, row by row, against one policy at one setting. */
export class Simulation {
  readonly counts: Int32Array;
  readonly #scaler: Scaler;
  readonly #conditions: SimulatedFleet;
  readonly #pool: InstancePool;
  readonly #sums = { demand: 0, unserved: 0, instances: 0, warm: 0, needed: 0, changes: 0 };
  #count: number;

  constructor(scaler: Scaler, conditions: SimulatedFleet, rows: number) {
    this.counts = new Int32Array(rows);
    this.#scaler = scaler;
    this.#conditions = conditions;
    this.#count = this.#limited(scaler.first);
    this.#pool = new InstancePool(
      conditions.startup / conditions.interval,
      conditions.warm,
      conditions.max,
      this.#count,
    );
  }

  /** Rows must come in order. */
  play(row: number, demand: number | null, forecast: LoadForecast | undefined): void {
    const current = this.#count;
    this.counts[row] = current;
    const ready = this.#pool.run(row, current);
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
    sums.warm += this.#pool.warmCountFor(current);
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
    return Math.min(Math.max(count, 1), this.#conditions.max, MAX_INSTANCES);
  }
}
