import type { Ids } from '../../lib/support/clock.ts';

/** Every choice of a run comes from its seed. The generator is SplitMix32, whose neighbouring seeds are unrelated. */
export class Random implements Ids {
  #state: number;

  constructor(seed: number) {
    this.#state = seed;
  }

  /** From 0 up to, but not including, 1. */
  fraction(): number {
    this.#state = (this.#state + 0x9e3779b9) | 0;
    let bits = Math.imul(this.#state ^ (this.#state >>> 16), 0x21f0aaad);
    bits = Math.imul(bits ^ (bits >>> 15), 0x735a2d97);
    return ((bits ^ (bits >>> 15)) >>> 0) / 2 ** 32;
  }

  /** A whole number, with both bounds included. */
  between(least: number, most: number): number {
    return least + Math.floor(this.fraction() * (most - least + 1));
  }

  chance(probability: number): boolean {
    return this.fraction() < probability;
  }

  pick<Item>(items: readonly Item[]): Item {
    return items[this.between(0, items.length - 1)];
  }

  /** A generator of its own, so that one part's draws do not shift another's. */
  fork(): Random {
    return new Random(this.between(0, 2 ** 32 - 1));
  }

  hex(bytes: number): string {
    return Array.from({ length: bytes * 2 }, () => this.between(0, 15).toString(16)).join('');
  }

  uuid(): string {
    return [4, 2, 2, 2, 6].map((bytes) => this.hex(bytes)).join('-');
  }
}
