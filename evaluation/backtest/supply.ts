import { type Service, warmBeside } from '../../lib/model/service.ts';

/** The instances of a backtest: ordered at an interval's start, and ready after their start-up. Times are in intervals. */
export class Supply {
  readonly #startup: number;
  readonly #service: Pick<Service, 'replicas'>;
  #ready: number;
  #warm: number;
  /** When each batch will be ready, soonest first. */
  readonly #starting: Batch[] = [];
  readonly #refilling: Batch[] = [];

  constructor(startup: number, warm: number, max: number, first = 1) {
    this.#ready = first;
    this.#startup = startup;
    this.#service = { replicas: { min: 1, max, warm } };
    this.#warm = this.poolBeside(first);
  }

  poolBeside(count: number): number {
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

  /** Warm instances first, then those that are being made warm, then boots. */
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

  /** Those still starting go first. One that was ready is paused, for the pool to keep if it has room. */
  #shrink(surplus: number): void {
    const stopped = surplus - dropLatest(this.#starting, surplus);
    this.#ready -= stopped;
    this.#warm += stopped;
  }

  #refill(count: number, row: number): void {
    const size = this.poolBeside(count);
    this.#warm = Math.min(this.#warm, size);
    const lacking = size - this.#warm - sizeOf(this.#refilling);
    // As in the fleet, the pool waits until the target is ready.
    if (lacking > 0) this.#refilling.push({ size: lacking, due: (this.#starting.at(-1)?.due ?? row) + this.#startup });
    else dropLatest(this.#refilling, -lacking);
  }
}

interface Batch {
  size: number;
  due: number;
}

function sizeOf(batches: readonly Batch[]): number {
  return batches.reduce((sum, { size }) => sum + size, 0);
}

function takeDue(batches: Batch[], now: number): number {
  let taken = 0;
  while (batches[0] && batches[0].due <= now) taken += batches.shift()?.size ?? 0;
  return taken;
}

/** Returns how many there were to drop. */
function dropLatest(batches: Batch[], most: number): number {
  let left = most;
  for (let last = batches.at(-1); last && left > 0; last = batches.at(-1)) {
    const dropped = Math.min(last.size, left);
    last.size -= dropped;
    left -= dropped;
    if (last.size === 0) batches.pop();
  }
  return most - left;
}
