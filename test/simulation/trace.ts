import type { Clock } from '../../lib/support/clock.ts';

/** What happened in one run, and the first rule that it broke. */
export class Trace {
  readonly lines: string[] = [];
  /** How often each kind of fault struck, and each invariant had something to judge. */
  readonly counts: Record<string, number> = {};
  violation: { invariant: string; text: string } | undefined;
  readonly #clock: Clock;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  note(who: string, text: string): void {
    if (this.violation) return;
    this.lines.push(`${(this.#clock.monotonic() / 1000).toFixed(3).padStart(8)}  ${who.padEnd(7)} ${text}`);
  }

  count(what: string): void {
    this.counts[what] = (this.counts[what] ?? 0) + 1;
  }

  /** It does not throw, since the product could catch that. The run ends at its next step. */
  violate(invariant: string, text: string): void {
    this.note('BROKEN', `${invariant}: ${text}`);
    this.violation ??= { invariant, text };
  }
}
