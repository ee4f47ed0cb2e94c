import type { LookupCounter } from './lookup-counter.ts';
import { TALLY, type Tally } from './thread-protocol.ts';
import { FAMILIES } from './zone.ts';

interface Retired {
  name: string;
  tally: Tally;
  /** The thread may still add to it until it has applied this order. */
  order: number;
}

/** The tallies that the name server's thread adds to, seen from the thread that takes them. */
export class SharedTallies {
  readonly #current = new Map<string, Tally>();
  #retired: Retired[] = [];

  /** Makes those that are missing. */
  of(names: readonly string[]): Map<string, Tally> {
    const missing = names.filter((name) => !this.#current.has(name));
    const size = FAMILIES.length;
    const memory = new Int32Array(new SharedArrayBuffer(missing.length * size * Int32Array.BYTES_PER_ELEMENT));
    for (const [index, name] of missing.entries())
      this.#current.set(name, memory.subarray(index * size, (index + 1) * size));
    return new Map(names.map((name) => [name, this.#current.get(name) as Tally]));
  }

  retire(names: readonly string[], order: number): void {
    for (const name of names) {
      const tally = this.#current.get(name);
      if (tally) this.#retired.push({ name, tally, order });
      this.#current.delete(name);
    }
  }

  /** Moves all that has been counted into each of `counters`. `applied` is the last order that the thread applied. */
  drain(counters: readonly LookupCounter[], applied: number): void {
    for (const [name, tally] of this.#current) move(name, tally, counters);
    for (const { name, tally } of this.#retired) move(name, tally, counters);
    this.#retired = this.#retired.filter(({ order }) => order > applied);
  }
}

function move(name: string, tally: Tally, counters: readonly LookupCounter[]): void {
  if (Atomics.load(tally, TALLY.ipv4) === 0 && Atomics.load(tally, TALLY.ipv6) === 0) return;
  for (const family of FAMILIES) {
    const count = Atomics.exchange(tally, TALLY[family], 0);
    for (const counter of counters) counter.add({ name, family }, count);
  }
}
