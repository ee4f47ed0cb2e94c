import { hash } from 'node:crypto';
import pLimit from 'p-limit';
import type { CertificateStatus } from '../../../lib/model/certificate.ts';
import { ORDER_LIMIT_MS } from '../../../lib/model/certificate.ts';
import type { KeyPair } from '../../../lib/model/ingress.ts';
import type { CertificateEntry, State } from '../../state/index.ts';
import type { Zone } from '../zone/zone.ts';
import { orderError } from './acme-errors.ts';
import { leafOf, newKey } from './pem.ts';
import { afterFailure, dueAt, type Validity } from './schedule.ts';
import type { AcmeSettings } from './settings.ts';
import type { CertificateStore } from './store.ts';

/** What a service with `tls: auto` wants, and from which authority. */
export interface OrderSpec {
  /** Sorted. */
  names: string[];
  settings: AcmeSettings;
  digest: string;
}

export function orderSpecFor(wanted: readonly string[], settings: AcmeSettings): OrderSpec {
  const names = wanted.toSorted();
  return { names, settings, digest: hash('sha256', JSON.stringify([names, settings])) };
}

/** The orders of services with `tls: auto`: when each is due, those under way, and their outcomes. */
export class Renewals {
  readonly #state: State;
  readonly #zone: Zone;
  readonly #store: CertificateStore;
  readonly #review: () => void;
  readonly #running = new Map<string, { spec: OrderSpec; stop: AbortController; done: Promise<void> }>();
  readonly #inTurn = pLimit(1);

  /** `review` is called when an order ends, or finds that this orchestrator no longer leads. */
  constructor(state: State, zone: Zone, store: CertificateStore, review: () => void) {
    this.#state = state;
    this.#zone = zone;
    this.#store = store;
    this.#review = review;
  }

  /**
   * Stops the orders that are no longer wanted, and starts the one that is most overdue. `wanted` has every service
   * that may order now. Only one orders at a time, to spare the authority.
   */
  review(wanted: ReadonlyMap<string, OrderSpec>, now: number): void {
    for (const [service, { spec, stop }] of this.#running)
      if (wanted.get(service)?.digest !== spec.digest) stop.abort();
    if (this.#running.size > 0) return;
    const all = [...wanted].map(([service, spec]) => ({ service, spec, at: this.#dueAt(service, spec, now) }));
    const [first] = all.filter(({ at }) => at <= now).sort((a, b) => a.at - b.at);
    if (first) void this.order(first.service, first.spec);
  }

  /** Starts an order, or joins the same one if it is under way. Its outcome goes to the store. */
  async order(service: string, spec: OrderSpec): Promise<void> {
    for (let other = this.#running.get(service); other; other = this.#running.get(service)) {
      if (other.spec.digest === spec.digest && !other.stop.signal.aborted) return other.done;
      await other.done;
    }
    const stop = new AbortController();
    const done = this.#run(service, spec, stop.signal).finally(() => {
      this.#running.delete(service);
      this.#review();
    });
    this.#running.set(service, { spec, stop, done });
    return done;
  }

  status(service: string, spec: OrderSpec, now: number): Partial<CertificateStatus> {
    const failure = this.#failure(service, spec);
    const ordering = this.#running.has(service);
    const nextOrderAt = ordering ? undefined : this.#dueAt(service, spec, now);
    const problem = failure && `The order for a certificate failed. ${failure.problem}`;
    return { ordering, nextOrderAt, failures: failure?.count ?? 0, problem };
  }

  /** Whether the service has an unexpired certificate for these names from this authority. */
  hasValid(service: string, spec: OrderSpec, now: number): boolean {
    return now < (this.#current(service, spec)?.notAfter ?? 0);
  }

  async close(): Promise<void> {
    const running = [...this.#running.values()];
    for (const { stop } of running) stop.abort();
    await Promise.all(running.map(({ done }) => done));
  }

  #failure(service: string, spec: OrderSpec): CertificateEntry['failure'] {
    const { failure } = this.#store.get(service);
    return failure?.wish === spec.digest ? failure : undefined;
  }

  #current(service: string, spec: OrderSpec): (Validity & { obtainedAt: number }) | undefined {
    const { issued } = this.#store.get(service);
    const fits = issued?.directory === spec.settings.directory && issued.names.join() === spec.names.join();
    return fits ? { ...leafOf(issued.pair).facts, obtainedAt: issued.obtainedAt } : undefined;
  }

  #dueAt(service: string, spec: OrderSpec, now: number): number {
    return dueAt(this.#current(service, spec), this.#failure(service, spec), now);
  }

  async #run(service: string, spec: OrderSpec, stop: AbortSignal): Promise<void> {
    const { names, settings, digest } = spec;
    const limit = AbortSignal.timeout(ORDER_LIMIT_MS);
    let outcome: CertificateEntry;
    try {
      const pair = await this.#obtain(spec, AbortSignal.any([stop, limit]));
      const issued = { pair, directory: settings.directory, names, obtainedAt: this.#state.clock.now() };
      outcome = { issued, failure: undefined };
    } catch (error) {
      const { message, retryAfter } = orderError(error, new URL(settings.directory).host, limit.aborted);
      const { issued } = this.#store.get(service);
      const served = issued && leafOf(issued.pair).facts;
      const failures = afterFailure(this.#failure(service, spec), served, retryAfter, this.#state.clock.now());
      outcome = { failure: { ...failures, wish: digest, problem: message } };
    }
    // An order is stopped when something else is wanted, which its outcome must not overwrite.
    if (!stop.aborted) this.#store.change(service, outcome);
  }

  async #obtain({ names, settings }: OrderSpec, signal: AbortSignal): Promise<KeyPair> {
    const { clock, leadership } = this.#state;
    // Most fleets never order a certificate, and the library is large.
    const { AcmeOrder } = await import('./acme.ts');
    const accountKey = await this.#accountKey(settings.directory);
    const publish = this.#zone.publishChallenge.bind(this.#zone);
    // After a freeze, an order may wake before the review that would stop it.
    const beforeRequest = (): void => {
      if (!leadership.leads) this.#review();
    };
    return new AcmeOrder({ names, settings, accountKey, clock, signal, publish, beforeRequest }).run();
  }

  /** Calls take turns, so that two first orders create one account. */
  #accountKey(directory: string): Promise<string> {
    const accounts = this.#state.catalogue.acmeAccounts;
    return this.#inTurn(async () => {
      const account = accounts.get(directory) ?? { key: newKey() };
      if (!accounts.has(directory)) await accounts.put(directory, account);
      return account.key;
    });
  }
}
