export const RATE_MS = { recent: 8000, usual: 60_000 };

/** A mean over about the last so many answers. */
export class PerAnswer {
  readonly #kept: number;
  #sum = 0;
  #answered = 0;

  constructor(kept: number) {
    this.#kept = kept;
  }

  get mean(): number | undefined {
    return this.#answered > 0 ? this.#sum / this.#answered : undefined;
  }

  /** However many answers came in `spanMs`, they age the earlier ones no more than ten a second would. */
  add(sum: number, answered: number, spanMs: number): void {
    const kept = Math.exp(-Math.min(answered, Math.max(spanMs / 100, 1)) / this.#kept);
    this.#sum = this.#sum * kept + sum;
    this.#answered = this.#answered * kept + answered;
  }
}

/** Follows arrivals, which count for less as they age. */
export class Arrivals {
  readonly #counts = { latest: 0, recent: 0, usual: 0 };
  #countedMs = 0;

  /** Returns their recent and usual rates a second, and their count over about the last `latestMs`. */
  add(arrived: number, spanMs: number, latestMs: number): Record<'rate' | 'usualRate' | 'latest', number> {
    this.#countedMs += spanMs;
    const count = (kind: 'latest' | keyof typeof RATE_MS, overMs: number): number => {
      this.#counts[kind] = Math.max(this.#counts[kind] * Math.exp(-spanMs / overMs) + arrived, 0);
      return this.#counts[kind];
    };
    const rate = (kind: keyof typeof RATE_MS): number => {
      const overMs = RATE_MS[kind];
      // At first they have been counted for less than the whole time.
      const countedMs = overMs * (1 - Math.exp(-Math.max(this.#countedMs, RATE_MS.recent) / overMs));
      return (1000 * count(kind, overMs)) / (countedMs + spanMs / 2);
    };
    return { rate: rate('recent'), usualRate: rate('usual'), latest: count('latest', latestMs) };
  }
}
