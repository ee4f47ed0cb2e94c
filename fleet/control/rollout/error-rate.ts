import type { Connections } from '../../../lib/model/agent-wire.ts';

/** The requests that a forwarded host has seen, and how many got a status of 500 or more. */
export interface Answers {
  requests: number;
  errors: number;
}

const NONE: Answers = { requests: 0, errors: 0 };
const LEAST_ERRORS = 5;
const LEAST_RISE = 0.01;
// In standard deviations. The new release is looked at every second, so chance must be ruled out widely.
const Z_SCORES = { next: -3, old: 1 };

function plus(a: Answers, b: Answers): Answers {
  return { requests: a.requests + b.requests, errors: a.errors + b.errors };
}

/** Returns a bound of Wilson's score interval for the share of errors. */
function errorShare({ requests, errors }: Answers, z: number): number {
  if (requests === 0) return 0;
  const wrong = Math.min(errors, requests);
  return (
    (wrong + z ** 2 / 2 + z * Math.sqrt((wrong * (requests - wrong)) / requests + z ** 2 / 4)) / (requests + z ** 2)
  );
}

function percent({ requests, errors }: Answers): string {
  return `${Math.round((100 * Math.min(errors, requests)) / requests)}%`;
}

/** Compares the answers of a rollout's new instances with those of the old. */
export class ErrorRates {
  readonly #totals = new Map<string, Answers>();
  #next = NONE;
  #old = NONE;
  /** The answers before the rollout, since the old instances may get few requests during it, or be stopped first. */
  #earlier = NONE;

  /** Takes an instance's running totals. */
  observe(id: string, isNew: boolean, { requests, errors }: Partial<Connections> = {}): void {
    if (requests === undefined || errors === undefined) return;
    const last = this.#totals.get(id);
    const total = { requests, errors };
    this.#totals.set(id, total);
    // Totals begin again when a host reconnects.
    const base = last && last.requests <= requests && last.errors <= errors ? last : NONE;
    const since = { requests: requests - base.requests, errors: errors - base.errors };
    if (isNew) this.#next = plus(this.#next, since);
    else if (last) this.#old = plus(this.#old, since);
    else this.#earlier = plus(this.#earlier, total);
  }

  /** Why the new release is clearly worse, if it is. A fault that both meet, as in their database, does not count. */
  regression(): string | undefined {
    const old = [this.#old, this.#earlier].reduce((a, b) =>
      errorShare(b, Z_SCORES.old) > errorShare(a, Z_SCORES.old) ? b : a,
    );
    const next = this.#next;
    const rise = errorShare(next, Z_SCORES.next) - errorShare(old, Z_SCORES.old);
    if (next.errors < LEAST_ERRORS || rise < LEAST_RISE) return undefined;
    const before = old.requests > 0 ? `, against ${percent(old)} for the release before it` : '';
    return `It answered ${percent(next)} of ${next.requests} requests with a status of 500 or more${before}.`;
  }
}
