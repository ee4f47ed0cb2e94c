import type { CertificateStatus } from '../../../lib/model/certificate.ts';
import type { CertificateEntry } from '../../state/index.ts';
import type { Issuer, Wish } from './issuer.ts';
import { leafOf } from './pem.ts';
import type { Refusal } from './refusal.ts';
import { afterFailure, dueAt, type Term } from './schedule.ts';
import type { Vault } from './vault.ts';

interface Running {
  wish: Wish;
  stop: AbortController;
  done: Promise<void>;
}

/** The orders of services with `tls: auto`: when each is due, those under way, and what came of them. */
export class Renewals {
  readonly #vault: Vault;
  readonly #issuer: Pick<Issuer, 'obtain'>;
  readonly #onEnd: () => void;
  readonly #running = new Map<string, Running>();

  constructor(vault: Vault, issuer: Pick<Issuer, 'obtain'>, onEnd: () => void) {
    this.#vault = vault;
    this.#issuer = issuer;
    this.#onEnd = onEnd;
  }

  /** `wishes` has every service that may order now. One orders at a time, to go easy on the authority. */
  review(wishes: ReadonlyMap<string, Wish>, now: number): void {
    for (const [service, { wish, stop }] of this.#running)
      if (wishes.get(service)?.digest !== wish.digest) stop.abort();
    if (this.#running.size > 0) return;
    const all = [...wishes].map(([service, wish]) => ({ service, wish, at: this.#dueAt(service, wish, now) }));
    const [first] = all.filter(({ at }) => at <= now).sort((a, b) => a.at - b.at);
    if (first) void this.order(first.service, first.wish);
  }

  /** Joins the order that is under way for the same wish. The outcome is in the vault. */
  async order(service: string, wish: Wish): Promise<void> {
    for (let other = this.#running.get(service); other; other = this.#running.get(service)) {
      if (other.wish.digest === wish.digest && !other.stop.signal.aborted) return other.done;
      await other.done;
    }
    const stop = new AbortController();
    const done = this.#run(service, wish, stop.signal).finally(() => {
      this.#running.delete(service);
      this.#onEnd();
    });
    this.#running.set(service, { wish, stop, done });
    return done;
  }

  status(
    service: string,
    wish: Wish,
    now: number,
  ): Pick<CertificateStatus, 'ordering' | 'nextOrderAt' | 'failures' | 'problem'> {
    const failure = this.#failure(service, wish);
    const ordering = this.#running.has(service);
    const nextOrderAt = ordering ? undefined : this.#dueAt(service, wish, now);
    const problem = failure && `The order for a certificate failed. ${failure.problem}`;
    return { ordering, nextOrderAt, failures: failure?.count ?? 0, problem };
  }

  /** Whether an unexpired certificate for this wish is in hand. */
  holds(service: string, wish: Wish, now: number): boolean {
    return now < (this.#held(service, wish)?.notAfter ?? 0);
  }

  async close(): Promise<void> {
    const running = [...this.#running.values()];
    for (const { stop } of running) stop.abort();
    await Promise.all(running.map(({ done }) => done));
  }

  #failure(service: string, wish: Wish): CertificateEntry['failure'] {
    const { failure } = this.#vault.get(service);
    return failure?.wish === wish.digest ? failure : undefined;
  }

  #held(service: string, wish: Wish): (Term & { obtainedAt: number }) | undefined {
    const { issued } = this.#vault.get(service);
    const fits = issued?.directory === wish.settings.directory && issued.names.join() === wish.names.join();
    return fits ? { ...leafOf(issued.pair).facts, obtainedAt: issued.obtainedAt } : undefined;
  }

  #dueAt(service: string, wish: Wish, now: number): number {
    return dueAt(this.#held(service, wish), this.#failure(service, wish), now);
  }

  async #run(service: string, wish: Wish, stop: AbortSignal): Promise<void> {
    const outcome = await this.#issuer.obtain(wish, stop).then(
      (pair): CertificateEntry => {
        const issued = { pair, directory: wish.settings.directory, names: wish.names, obtainedAt: Date.now() };
        return { issued, failure: undefined };
      },
      ({ message, retryAfter }: Refusal): CertificateEntry => {
        const { issued } = this.#vault.get(service);
        const setback = afterFailure(
          this.#failure(service, wish),
          issued && leafOf(issued.pair).facts,
          retryAfter,
          Date.now(),
        );
        return { failure: { ...setback, wish: wish.digest, problem: message } };
      },
    );
    // It was stopped since something else is wanted now, which its outcome must not overwrite.
    if (!stop.aborted) this.#vault.change(service, outcome);
  }
}
