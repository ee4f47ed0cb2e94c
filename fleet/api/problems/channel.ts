import type { Alert, Problem } from '../../../lib/model/problem.ts';
import { backOffMs } from '../../../lib/support/back-off.ts';
import { within } from '../../../lib/support/clock.ts';
import type { State } from '../../state/index.ts';
import { Alerts, type Told } from './alerts.ts';

/** Takes an alert to a person. A failure may say how long the receiver has asked to be left alone. */
export type Destination = (alert: Alert) => Promise<{ isSent: boolean; waitMs?: number }>;

const [FIRST_RETRY_MS, LONGEST_RETRY_MS] = [2000, 60_000];
const CLOSE_WAIT_MS = 2000;

interface Term {
  epoch: number;
  alerts: Alerts;
  /** It is tried until it is sent, so that a person also hears of what ended while the receiver was out of reach. */
  unsent?: Alert;
}

/** Sends one node's alerts while this orchestrator leads. What was sent is a setting of the fleet, so it is in etcd too. */
export class Channel {
  readonly #state: State;
  readonly #key: string;
  #destination: Destination | undefined;
  #term: Term | undefined;
  #sending: Promise<void> | undefined;
  #failures = 0;
  #retryAt = -Infinity;

  constructor(state: State, node: string) {
    this.#state = state;
    this.#key = `alerts/1/${node}`;
  }

  /** A deploy may have corrected the URL, so this ends any wait after a failure. */
  sendTo(destination: Destination): void {
    this.#destination = destination;
    this.#failures = 0;
    this.#retryAt = -Infinity;
  }

  review(problems: readonly Problem[]): void {
    const { clock, events } = this.#state;
    const [term, at] = [this.#currentTerm(), clock.monotonic()];
    term?.alerts.observe(problems, clock.now(), at);
    if (!term || !this.#destination || this.#sending || at < this.#retryAt) return;
    term.unsent ??= term.alerts.due(at);
    if (!term.unsent) return;
    this.#sending = this.#send(term, term.unsent, this.#destination)
      .catch(events.fault)
      .finally(() => (this.#sending = undefined));
  }

  async close(): Promise<void> {
    if (this.#sending) await within(CLOSE_WAIT_MS, this.#sending, this.#state.clock);
    this.#term = undefined;
  }

  #currentTerm(): Term | undefined {
    const { leadership, store, interval, clock } = this.#state;
    const { epoch } = leadership;
    if (epoch === undefined) this.#term = undefined;
    else if (epoch !== this.#term?.epoch) {
      const told = (store.settings.get(this.#key) ?? []) as Told[];
      this.#term = { epoch, alerts: new Alerts(told, interval, clock.monotonic()) };
    }
    return this.#term;
  }

  async #send(term: Term, alert: Alert, destination: Destination): Promise<void> {
    const { store, clock } = this.#state;
    const { isSent, waitMs = 0 } = await destination(alert);
    this.#failures = isSent ? 0 : this.#failures + 1;
    this.#retryAt = clock.monotonic() + Math.max(backOffMs(this.#failures, FIRST_RETRY_MS, LONGEST_RETRY_MS), waitMs);
    if (!isSent || term !== this.#term) return;
    term.unsent = undefined;
    term.alerts.sent(alert, clock.monotonic());
    const { told } = term.alerts;
    store.record(() => store.settings.put(this.#key, told.length > 0 ? told : undefined));
  }
}
