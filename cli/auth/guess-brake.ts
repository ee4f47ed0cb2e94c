export interface Allowance {
  /** Wrong guesses that may come at once. */
  burst: number;
  /** After those, one in this long. */
  everyMs: number;
}

const MOST_KEYS = 10_000;

/** Counts wrong guesses by some key, such as who makes them. */
export class GuessBrake {
  readonly #allowance: Allowance;
  /** When each key's guesses will all be forgiven. In order of last use. */
  readonly #forgivenAt = new Map<string, number>();

  constructor(allowance: Allowance) {
    this.#allowance = allowance;
  }

  get size(): number {
    return this.#forgivenAt.size;
  }

  /** 0 if a guess may be made now. */
  waitMs(key: string, now: number): number {
    const { burst, everyMs } = this.#allowance;
    return Math.max(0, (this.#forgivenAt.get(key) ?? now) - now - (burst - 1) * everyMs);
  }

  charge(key: string, now: number): void {
    const from = Math.max(this.#forgivenAt.get(key) ?? now, now);
    this.#forgivenAt.delete(key);
    this.#forgivenAt.set(key, from + this.#allowance.everyMs);
    const [oldest] = this.#forgivenAt.keys();
    if (oldest !== undefined && this.size > MOST_KEYS) this.#forgivenAt.delete(oldest);
  }

  /** Takes back one charge, and no more: a user's own login must not pay for guesses at another's. */
  refund(key: string): void {
    const forgivenAt = this.#forgivenAt.get(key);
    if (forgivenAt !== undefined) this.#forgivenAt.set(key, forgivenAt - this.#allowance.everyMs);
  }
}
