import { EventEmitter } from 'node:events';
import type { Clock } from '../../../lib/support/clock.ts';
import { pause, SYSTEM_CLOCK, within } from '../../../lib/support/clock.ts';
import type { Moment } from '../../demand/index.ts';
import type { Election } from '../../state/index.ts';
import { Campaign, type Participant } from './campaign.ts';
import type { Etcd } from './client.ts';
import { ELECTION } from './election-state.ts';

/** Enough for a lease to outlast an election in etcd itself, which takes a second or two. */
const ROUNDS_PER_LEASE = 8;
const RETRY_MS = 250;
const REVIEW_MS = 200;
const RESIGN_LIMIT_MS = 2000;

/** A campaign that runs by itself: a round at intervals, and one at once when the election's keys change. */
export class EtcdElection extends Campaign implements Election {
  readonly #client: Etcd;
  readonly #clock: Clock;
  readonly #roundMs: number;
  readonly #events = new EventEmitter<{ change: [] }>();
  readonly #closed = new AbortController();
  #nudged = new AbortController();
  #running: Promise<unknown> | undefined;
  #lastAnnounced = '';

  constructor(client: Etcd, participant: Participant, clock: Clock = SYSTEM_CLOCK) {
    const now = (): Moment => ({ wall: clock.now(), steady: clock.monotonic() });
    super(client, participant, now, () => this.#review());
    this.#client = client;
    this.#clock = clock;
    this.#roundMs = (participant.leaseSeconds * 1000) / ROUNDS_PER_LEASE;
  }

  subscribe(listener: () => void): () => void {
    this.#events.on('change', listener);
    return () => this.#events.off('change', listener);
  }

  /** Resolves after the first round, and carries on whether that failed or not. */
  async start(): Promise<void> {
    const first = this.#round();
    // A lease can run out in the middle of a round.
    const stopReviews = this.#clock.every(REVIEW_MS, () => this.#review());
    this.#running = Promise.all([first.then(() => this.#repeatRounds()), this.#watch()]).finally(stopReviews);
    await first;
  }

  /** Starts the next round at once, as when the participant has something new to publish. */
  nudge(): void {
    this.#nudged.abort();
  }

  override abstain(): void {
    super.abstain();
    this.nudge();
    this.#review();
  }

  /** Resigns, so that another leads at once. If etcd cannot be told, the lease runs out by itself. */
  async close(): Promise<void> {
    this.#closed.abort();
    this.nudge();
    await this.#running;
    const limit = new AbortController();
    const resigned = this.resign(limit.signal).catch(() => undefined);
    this.#review();
    await within(RESIGN_LIMIT_MS, resigned, this.#clock);
    limit.abort();
  }

  async #round(): Promise<void> {
    this.#nudged = new AbortController();
    await this.round(this.#closed.signal);
    this.#review();
  }

  async #repeatRounds(): Promise<void> {
    for (;;) {
      await pause(this.failure ? RETRY_MS : this.#roundMs, this.#nudged.signal, this.#clock);
      if (this.#closed.signal.aborted) return;
      await this.#round();
    }
  }

  /** The watch only adds speed. The rounds see every change too, and report what is wrong with etcd. */
  async #watch(): Promise<void> {
    const { signal } = this.#closed;
    while (!signal.aborted) {
      try {
        const { revision } = await this.#client.range(ELECTION, { signal });
        for await (const _ of this.#client.watch(ELECTION, revision, signal)) this.nudge();
      } catch {
        await pause(RETRY_MS, signal, this.#clock);
      }
    }
  }

  #review(): void {
    this.endLapsedTerm();
    const state = JSON.stringify([this.status, this.others, this.leader]);
    if (state === this.#lastAnnounced) return;
    this.#lastAnnounced = state;
    // Listeners run outside the loops, so that one that throws cannot end them.
    queueMicrotask(() => this.#events.emit('change'));
  }
}
