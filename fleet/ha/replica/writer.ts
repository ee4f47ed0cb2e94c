import { EdgetideError } from '../../../lib/model/errors.ts';
import type { Clock, Ids } from '../../../lib/support/clock.ts';
import { pause } from '../../../lib/support/clock.ts';
import type { Etcd, Guard, Operation } from '../etcd/client.ts';
import { EtcdError } from '../etcd/errors.ts';
import { HEAD } from './layout.ts';
import { unchanged } from './snapshot.ts';

const RETRY_MS = 200;

export function unknownOutcome(): EdgetideError {
  const remedy = 'Look at `edgetide status` once an orchestrator leads, and repeat the command if need be.';
  return new EdgetideError('unavailable', 'etcd did not say whether it stored the change.', remedy);
}

export function notLeading(): EdgetideError {
  const remedy = 'Nothing was changed. Try again; `edgetide status` says who leads.';
  return new EdgetideError('unavailable', 'This orchestrator does not lead.', remedy);
}

/** Where time and random names come from. */
export interface Sources {
  clock: Clock;
  ids: Ids;
}

/** The writes of one term as leader. Each lands at most once, and only while `guard` holds. */
export class Writer {
  readonly clock: Clock;
  readonly ids: Ids;
  readonly #client: Etcd;
  readonly #guard: Guard;
  readonly #ended = new AbortController();
  #head: string | undefined;
  #queue: Promise<unknown> = Promise.resolve();

  /** `head` is as it was last read. */
  constructor(client: Etcd, guard: Guard, head: string | undefined, { clock, ids }: Sources) {
    this.clock = clock;
    this.ids = ids;
    this.#head = head;
    this.#client = client;
    this.#guard = guard;
  }

  get hasEnded(): boolean {
    return this.#ended.signal.aborted;
  }

  /** Runs `job` once those before it are over. Only a job may `commit`, and one at a time. */
  enqueue<Result>(job: () => Promise<Result>): Promise<Result> {
    const done = this.#queue.then(job);
    this.#queue = done.catch(() => undefined);
    return done;
  }

  send(operations: Operation[]): Promise<void> {
    return this.enqueue(() => this.commit(operations));
  }

  /** After a time-out it asks again until it knows. The head makes that safe: a second copy finds it moved on. */
  async commit(operations: Operation[]): Promise<void> {
    const id = this.ids.uuid();
    const transaction = {
      guards: [this.#guard, unchanged(HEAD, this.#head)],
      operations: [...operations, { put: HEAD, value: id }],
      otherwise: [{ get: HEAD }],
    };
    let isInDoubt = false;
    while (!this.hasEnded) {
      try {
        const { succeeded, entries } = await this.#client.transact(transaction, { signal: this.#ended.signal });
        if (!succeeded && entries[0]?.value !== id) {
          await this.#resign();
          break;
        }
        this.#head = id;
        if (!this.hasEnded) return;
        // Another leader's later changes may have been taken in by now, so the caller must not act on this one.
        isInDoubt = true;
      } catch (error) {
        isInDoubt ||= error instanceof EtcdError && error.uncertain;
        if (!isInDoubt) throw error;
        await pause(RETRY_MS, this.#ended.signal, this.clock);
      }
    }
    throw isInDoubt ? unknownOutcome() : notLeading();
  }

  end(): void {
    this.#ended.abort();
  }

  /** If the guard still holds, someone has changed the keys by hand. A new term begins by reading them. */
  async #resign(): Promise<void> {
    const resignation = { guards: [this.#guard], operations: [{ delete: this.#guard.key }] };
    await this.#client.transact(resignation, { signal: this.#ended.signal }).catch(() => undefined);
  }
}
