import pLimit, { type LimitFunction } from 'p-limit';
import { EdgetideError } from '../../../lib/model/errors.ts';
import { pause } from '../../../lib/support/clock.ts';
import type { State } from '../../state/index.ts';
import type { Term } from '../etcd/campaign.ts';
import type { Etcd } from '../etcd/client.ts';
import { EtcdError } from '../etcd/errors.ts';
import type { Operation } from '../etcd/wire.ts';
import { unchanged } from './key-codec.ts';
import { HEAD } from './layout.ts';

const RETRY_MS = 200;

export function unknownOutcome(): EdgetideError {
  const remedy = 'Look at `edgetide status` once an orchestrator leads, and repeat the command if need be.';
  return new EdgetideError('unavailable', 'etcd did not say whether it stored the change.', remedy);
}

export function notLeading(): EdgetideError {
  const remedy = 'Nothing was changed. Try again; `edgetide status` says who leads.';
  return new EdgetideError('unavailable', 'This orchestrator does not lead.', remedy);
}

/** Makes one term's writes to etcd, in order. Each lands at most once, and only while the term's guard holds. */
export class GuardedWriter {
  readonly client: Etcd;
  readonly state: State;
  readonly term: Term;
  /** Runs a job once those before it are over. Only a job may `commit`, and one at a time. */
  readonly enqueue: LimitFunction = pLimit(1);
  #head: string | undefined;

  /** `head` is the value of that key as it was last read. */
  constructor(client: Etcd, state: State, term: Term, head: string | undefined) {
    this.client = client;
    this.state = state;
    this.term = term;
    this.#head = head;
  }

  send(operations: Operation[]): Promise<void> {
    return this.enqueue(() => this.commit(operations));
  }

  /** After a time-out it sends again until it knows the outcome. That is safe, since a repeat finds the head changed. */
  async commit(operations: Operation[]): Promise<void> {
    const { guard, signal } = this.term;
    const id = this.state.ids.uuid();
    const transaction = {
      guards: [guard, unchanged(HEAD, this.#head)],
      operations: [...operations, { put: HEAD, value: id }],
      otherwise: [{ get: HEAD }],
    };
    let isInDoubt = false;
    while (!signal.aborted) {
      try {
        const { succeeded, entries } = await this.client.transact(transaction, { signal });
        if (!succeeded && entries[0]?.value !== id) {
          // If the guard still holds, someone has changed the keys by hand. Resign, so that a new term reads them.
          const resignation = { guards: [guard], operations: [{ delete: guard.key }] };
          await this.client.transact(resignation, { signal }).catch(() => undefined);
          break;
        }
        this.#head = id;
        if (!signal.aborted) return;
        // Another leader's later changes may have been adopted by now, so the caller must not act on this one.
        isInDoubt = true;
      } catch (error) {
        isInDoubt ||= error instanceof EtcdError && error.uncertain;
        if (!isInDoubt) throw error;
        await pause(RETRY_MS, signal, this.state.clock);
      }
    }
    throw isInDoubt ? unknownOutcome() : notLeading();
  }
}
