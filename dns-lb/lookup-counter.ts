import { FAMILIES, type Family } from './zone.ts';

export interface Lookup {
  name: string;
  family: Family;
}

/** A dual-stack client asks for A and AAAA together, so a name's count is that of the larger family, not the sum. */
export class LookupCounter {
  readonly #tallies = new Map<string, Record<Family, number>>();

  add({ name, family }: Lookup, count = 1): void {
    const tally = this.#tallies.get(name) ?? { ipv4: 0, ipv6: 0 };
    tally[family] += count;
    this.#tallies.set(name, tally);
  }

  take(): Record<string, number> {
    // No prototype: "constructor" is a valid service name.
    const counts: Record<string, number> = Object.create(null);
    for (const [name, { ipv4, ipv6 }] of this.#tallies) counts[name] = Math.max(ipv4, ipv6);
    this.#tallies.clear();
    return counts;
  }
}

/** One name's lookups by family since they were last taken, in shared memory. */
export type Counter = Int32Array;
export const FAMILY_INDEX: Record<Family, number> = { ipv4: 0, ipv6: 1 };

/** The counters that the name server's thread adds to, as the main thread sees them. */
export class SharedCounters {
  readonly #current = new Map<string, Counter>();
  /** Those of removed names. The thread may still add to each until it has applied `command`. */
  #retired: { name: string; counter: Counter; command: number }[] = [];

  /** Returns these names' counters, and creates those that are missing. */
  of(names: readonly string[]): Map<string, Counter> {
    const missing = names.filter((name) => !this.#current.has(name));
    const size = FAMILIES.length;
    const memory = new Int32Array(new SharedArrayBuffer(missing.length * size * Int32Array.BYTES_PER_ELEMENT));
    for (const [index, name] of missing.entries())
      this.#current.set(name, memory.subarray(index * size, (index + 1) * size));
    return new Map(names.map((name) => [name, this.#current.get(name) as Counter]));
  }

  retire(names: readonly string[], command: number): void {
    for (const name of names) {
      const counter = this.#current.get(name);
      if (counter) this.#retired.push({ name, counter, command });
      this.#current.delete(name);
    }
  }

  /** Moves all counts into each of `totals`. `applied` is the last command that the thread applied. */
  drain(totals: readonly LookupCounter[], applied: number): void {
    for (const [name, counter] of this.#current) move(name, counter, totals);
    for (const { name, counter } of this.#retired) move(name, counter, totals);
    this.#retired = this.#retired.filter(({ command }) => command > applied);
  }
}

function move(name: string, counter: Counter, totals: readonly LookupCounter[]): void {
  if (Atomics.load(counter, FAMILY_INDEX.ipv4) === 0 && Atomics.load(counter, FAMILY_INDEX.ipv6) === 0) return;
  for (const family of FAMILIES) {
    const count = Atomics.exchange(counter, FAMILY_INDEX[family], 0);
    for (const total of totals) total.add({ name, family }, count);
  }
}
