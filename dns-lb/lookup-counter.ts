import type { Family } from './zone.ts';

export interface Lookup {
  name: string;
  family: Family;
}

/** A dual-stack client asks for A and AAAA together, so a name's count is the larger tally, not the sum. */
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
