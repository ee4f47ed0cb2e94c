import { EventEmitter } from 'node:events';
import type { LeadershipStatus } from '../../../lib/model/leadership.ts';
import type { Clock } from '../../../lib/support/clock.ts';
import { pause, SYSTEM_CLOCK, within } from '../../../lib/support/clock.ts';
import type { Leadership } from '../../state/index.ts';
import { ELECTION, type Member } from './ballot.ts';
import { Campaign, type Candidate } from './campaign.ts';
import type { Etcd } from './client.ts';

export type { Term } from './campaign.ts';

/** Enough for a lease to outlast an election in etcd itself, which takes a second or two. */
const ROUNDS_PER_LEASE = 8;
const RETRY_MS = 250;
const REVIEW_MS = 200;
const RESIGN_LIMIT_MS = 2000;

/** Runs a campaign against the clock: a round every so often, and one at once when the ballot changes. */
export class Election implements Leadership {
  readonly #client: Etcd;
  readonly #clock: Clock;
  readonly #campaign: Campaign;
  readonly #leaseMs: number;
  readonly #events = new EventEmitter<{ change: [] }>();
  readonly #closed = new AbortController();
  #nudged = new AbortController();
  #running: Promise<unknown> | undefined;
  #told = '';

  constructor(client: Etcd, candidate: Candidate, clock: Clock = SYSTEM_CLOCK) {
    this.#clock = clock;
    this.#client = client;
    this.#leaseMs = candidate.leaseSeconds * 1000;
    this.#campaign = new Campaign(
      client,
      candidate,
      () => ({ wall: clock.now(), steady: clock.monotonic() }),
      () => this.#review(),
    );
  }

  get epoch(): number | undefined {
    return this.#campaign.epoch;
  }

  get leader(): Member | undefined {
    return this.#campaign.leader;
  }

  get others(): Member[] {
    return this.#campaign.others;
  }

  get status(): LeadershipStatus {
    return this.#campaign.status;
  }

  /** Why the last round failed. */
  get failure(): unknown {
    return this.#campaign.failure;
  }

  subscribe(listener: () => void): () => void {
    this.#events.on('change', listener);
    return () => this.#events.off('change', listener);
  }

  /** Resolves after the first round, and carries on whether that failed or not. */
  async start(): Promise<void> {
    const first = this.#round();
    this.#running = Promise.all([first.then(() => this.#keepRounds()), this.#keepWatch(), this.#keepReview()]);
    await first;
  }

  /** Has the next round begin at once, as when the candidate has news. */
  nudge(): void {
    this.#nudged.abort();
  }

  /** Leaves the lead to the others, but still learns who has it. */
  abstain(): void {
    this.#campaign.abstain();
    this.nudge();
    this.#review();
  }

  /** Resigns, so that another leads at once. If etcd cannot be told, the lease runs out by itself. */
  async close(): Promise<void> {
    this.#closed.abort();
    this.nudge();
    await this.#running;
    const limit = new AbortController();
    const resigned = this.#campaign.resign(limit.signal).catch(() => undefined);
    this.#review();
    await within(RESIGN_LIMIT_MS, resigned, this.#clock);
    limit.abort();
  }

  async #round(): Promise<void> {
    this.#nudged = new AbortController();
    await this.#campaign.round(this.#closed.signal);
    this.#review();
  }

  async #keepRounds(): Promise<void> {
    for (;;) {
      await pause(
        this.#campaign.failure ? RETRY_MS : this.#leaseMs / ROUNDS_PER_LEASE,
        this.#nudged.signal,
        this.#clock,
      );
      if (this.#closed.signal.aborted) return;
      await this.#round();
    }
  }

  /** Only for speed. The rounds see everything too, and say what is wrong with etcd. */
  async #keepWatch(): Promise<void> {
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

  /** A lease can run out in the middle of a round. */
  async #keepReview(): Promise<void> {
    while (!this.#closed.signal.aborted) {
      this.#review();
      await pause(REVIEW_MS, this.#closed.signal, this.#clock);
    }
  }

  #review(): void {
    this.#campaign.endLapsedTerm();
    const state = JSON.stringify([this.status, this.others, this.leader]);
    if (state === this.#told) return;
    this.#told = state;
    // Outside the loops, so that a listener that throws cannot end them.
    queueMicrotask(() => this.#events.emit('change'));
  }
}
