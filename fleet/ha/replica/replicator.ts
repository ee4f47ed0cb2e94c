import { EdgetideError } from '../../../lib/model/errors.ts';
import { DAY_MS } from '../../../lib/model/units.ts';
import { type Cancel, onceATurn, ScopedClock, within } from '../../../lib/support/clock.ts';
import type { Change, State, UnitSample } from '../../state/index.ts';
import { EtcdError } from '../etcd/errors.ts';
import type { Compactor } from './compaction.ts';
import type { DemandWriter } from './demand-copy.ts';
import { INTERVALS_KEPT, pagesOf } from './demand-pages.ts';
import type { Edits } from './key-codec.ts';
import { asShared, type EtcdKeyCodec, idOf, inBatches } from './key-codec.ts';
import { HEAD } from './layout.ts';
import { type GuardedWriter, notLeading, unknownOutcome } from './writer.ts';

const FIRST_TIDY_MS = 30_000;
const TIDY_EVERY_MS = 300_000;
/** How long queued changes wait for others to share their transaction. */
const GATHER_MS = 100;
const RETRY_MS = 1000;
/** How long a command waits for etcd. */
const PATIENCE_MS = 10_000;

interface ReplicatorParts {
  writer: GuardedWriter;
  codec: EtcdKeyCodec;
  demand: DemandWriter;
  compactor: Compactor;
  onFailure(error: unknown): void;
}

/** Sends a leader's changes to etcd for one term, in the order in which they were made. */
export class Replicator {
  readonly parts: ReplicatorParts;
  readonly #state: State;
  /** Its timers end with the term. */
  readonly #clock: ScopedClock;
  /** The latest value of each entry that the scaling loop has changed and etcd lacks. */
  readonly #queued = new Map<string, Change>();
  #cancelFlush: Cancel | undefined;
  /** Set while a write whose command has given up may yet land. */
  #isInDoubt = false;
  #turns: Promise<unknown> = Promise.resolve();
  #writes = 0;

  constructor(parts: ReplicatorParts) {
    const { state, term } = parts.writer;
    this.parts = parts;
    this.#state = state;
    this.#clock = new ScopedClock(state.clock);
    const sendDemand = onceATurn(() => parts.demand.flush().catch(this.#failed), this.#clock);
    const unsubscribe = state.subscribe((event) => {
      if (event.type !== 'sample' && event.type !== 'gap') return;
      const { service, site, time, interval, demand } = event;
      parts.demand.add({ service, site, time, interval, demand, cpu: state.store.history.isCpu(service) });
      sendDemand();
    });
    term.signal.addEventListener('abort', () => {
      unsubscribe();
      this.#clock.stop();
    });
    this.#tidyAfter(FIRST_TIDY_MS);
  }

  /** Stores all of the changes or none. */
  async write(changes: readonly Change[], onStored: () => void): Promise<void> {
    await this.#checkQuorum();
    // The command was checked against a catalogue that may lack the write that is in doubt.
    if (this.#isInDoubt) throw tooSlow();
    let [hasBegun, hasGivenUp] = [false, false];
    const written = this.parts.writer.enqueue(async () => {
      if (hasGivenUp) return;
      hasBegun = true;
      await this.#commit(this.parts.codec.editsFor(changes)).finally(() => (this.#isInDoubt = false));
      for (const change of changes) this.#queued.delete(idOf(change));
      if (hasGivenUp) this.#state.adopt(changes);
      else onStored();
    });
    const timeUp = Promise.withResolvers<never>();
    const cancel = this.#state.clock.after(PATIENCE_MS, () => {
      hasGivenUp = true;
      this.#isInDoubt ||= hasBegun;
      timeUp.reject(hasBegun ? unknownOutcome() : tooSlow());
    });
    await Promise.race([written, timeUp.promise]).finally(cancel);
    this.#writes++;
  }

  queue(change: Change): void {
    this.#queued.set(idOf(change), asShared(change));
    this.#flushAfter(GATHER_MS);
  }

  async seed(samples: readonly UnitSample[]): Promise<void> {
    await this.#checkQuorum();
    await this.parts.demand.put(pagesOf('seed', samples, this.#state.ids));
  }

  /** What the command only records, such as a target, is in etcd too by the time it is answered. */
  inTurn<Result>(command: () => Result | Promise<Result>): Promise<Result> {
    // The check does not wait its turn, so that without a quorum all waiting commands are refused at once.
    const turn = Promise.all([this.#checkQuorum(), this.#turns]).then(async () => {
      if (this.#clock.isStopped) throw notLeading();
      const writes = this.#writes;
      const result = await command();
      const { failure } = (await within(PATIENCE_MS, this.#flushQueued(), this.#state.clock)) ?? { failure: true };
      if (failure && this.#writes === writes) throw unstored(failure);
      return result;
    });
    this.#turns = Promise.allSettled([this.#turns, turn]).then(() => undefined);
    return turn;
  }

  async flush(): Promise<void> {
    await Promise.all([this.#flushQueued(), this.parts.demand.flush().catch(this.#failed)]);
  }

  /** Keeps the fleet's share of etcd small. It runs by itself every few minutes. */
  async tidy(now: number): Promise<void> {
    const { retention, interval } = this.#state;
    // Compaction is first, since a full etcd refuses the rest.
    await this.parts.compactor.run(now);
    const kept = Math.min(retention.days * DAY_MS, INTERVALS_KEPT * interval * 1000);
    await this.parts.demand.tidy(() => retention.cutoff(now, kept));
  }

  #tidyAfter(milliseconds: number): void {
    this.#clock.after(milliseconds, async () => {
      await this.tidy(this.#clock.now()).catch(this.#failed);
      this.#tidyAfter(TIDY_EVERY_MS);
    });
  }

  #flushAfter(milliseconds: number): void {
    this.#cancelFlush ??= this.#clock.after(milliseconds, () => void this.#flushQueued());
  }

  /** Changes that fail stay in the queue, and are tried again. */
  async #flushQueued(): Promise<{ failure?: unknown }> {
    this.#cancelFlush?.();
    this.#cancelFlush = undefined;
    try {
      await this.parts.writer.enqueue(async () => {
        const changes = [...this.#queued.values()];
        for (const edits of inBatches(this.parts.codec.editsFor(changes))) await this.#commit(edits);
        for (const change of changes) if (this.#queued.get(idOf(change)) === change) this.#queued.delete(idOf(change));
      });
      return {};
    } catch (failure) {
      this.#failed(failure);
      this.#flushAfter(RETRY_MS);
      return { failure: this.#clock.isStopped || failure };
    }
  }

  async #commit(edits: Edits): Promise<void> {
    await this.parts.writer.commit(this.parts.codec.operationsFor(edits));
    this.parts.codec.remember(edits);
  }

  /** A member that has just lost its quorum still takes a write, and may apply it much later. It answers no read. */
  async #checkQuorum(): Promise<void> {
    await this.parts.writer.client.get(HEAD).catch((error: unknown) => {
      if (!(error instanceof EtcdError)) throw error;
      throw new EtcdError(error.fault, error.problem, { remedy: `Nothing was changed. ${error.remedy}` });
    });
  }

  /** After the term has ended, failures are expected. */
  readonly #failed = (error: unknown): unknown => this.#clock.isStopped || this.parts.onFailure(error);
}

function tooSlow(): EdgetideError {
  const remedy = 'Nothing was changed. Check etcd’s health, and try again.';
  return new EdgetideError('unavailable', 'etcd has yet to answer an earlier write.', remedy);
}

function unstored(failure: unknown): Error {
  if (!(failure instanceof EtcdError)) return unknownOutcome();
  const remedy = `The command has been carried out, but another leader would not know of it. ${failure.remedy}`;
  return new EtcdError(failure.fault, failure.problem, { remedy });
}
