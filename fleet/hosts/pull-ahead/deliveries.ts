import { setImmediate as nextTurn } from 'node:timers/promises';
import { EdgetideError, messageOf } from '../../../lib/model/errors.ts';
import type { ImageList } from '../../../lib/model/pull-ahead.ts';
import type { Hosts } from '../links.ts';

interface Delivery {
  /** The last that was sent. Lists are compared by identity. */
  list: ImageList;
  problem?: string;
  retryAt: number;
}

const RETRY_MS = 2000;
// An agent that refused a list will refuse it again, until it is restarted, and then it gets the list anyway.
const RETRY_REFUSED_MS = 60_000;

/** Sends a host its list once, and again if that fails. Times are monotonic milliseconds. */
export class Deliveries {
  readonly #hosts: Pick<Hosts, 'client'>;
  readonly #latest = new Map<string, Delivery>();
  /** One request to a host at a time, so that an old list does not overtake a new one. */
  readonly #busy = new Set<string>();
  #turn: Promise<void> = Promise.resolve();
  #closed = false;

  constructor(hosts: Pick<Hosts, 'client'>) {
    this.#hosts = hosts;
  }

  offer(host: string, list: ImageList, now: number): void {
    const last = this.#latest.get(host);
    if (this.#busy.has(host) || (last?.list === list && now < last.retryAt)) return;
    const delivery: Delivery = { list, problem: last?.problem, retryAt: Infinity };
    this.#latest.set(host, delivery);
    void this.#send(host, delivery, now);
  }

  /** Why the host does not have its list. */
  problem(host: string): string | undefined {
    return this.#latest.get(host)?.problem;
  }

  forget(host: string): void {
    this.#latest.delete(host);
  }

  close(): void {
    this.#closed = true;
  }

  async #send(host: string, delivery: Delivery, now: number): Promise<void> {
    this.#busy.add(host);
    // One host to a turn of the event loop: encoding 200 full lists at once would hold up decisions for 0.1 s.
    this.#turn = this.#turn.then(() => nextTurn());
    try {
      await this.#turn;
      if (!this.#closed) await this.#hosts.client(host)?.holdImages(delivery.list);
      delivery.problem = undefined;
    } catch (error) {
      const kind = error instanceof EdgetideError ? error.kind : 'unavailable';
      delivery.retryAt = now + (kind === 'unavailable' ? RETRY_MS : RETRY_REFUSED_MS);
      delivery.problem =
        kind === 'not-found'
          ? 'The agent is too old to pull ahead. Upgrade it with `edgetide host add`.'
          : `The agent did not take its list of images. ${messageOf(error)}`;
    } finally {
      this.#busy.delete(host);
    }
  }
}
