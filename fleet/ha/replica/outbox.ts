import { EdgetideError } from '../../../lib/model/errors.ts';
import type { Cancel } from '../../../lib/support/clock.ts';
import type { Change } from '../../state/index.ts';
import { type Cells, idOf, inBatches } from './cells.ts';
import { asShared } from './shared-form.ts';
import { unknownOutcome, type Writer } from './writer.ts';

const GATHER_MS = 100;
const RETRY_MS = 1000;
export const PATIENCE_MS = 10_000;

export interface OutboxListener {
  /** For a change that landed after its command had given up. */
  onLate(changes: readonly Change[]): void;
  onFailure(error: unknown): void;
}

/** One term's changes to the catalogue, on their way to etcd in the order in which they were made. */
export class Outbox {
  readonly #writer: Writer;
  readonly #cells: Cells;
  readonly #listener: OutboxListener;
  readonly #patienceMs: number;
  /** The loop's own, each with its latest value. */
  readonly #noted = new Map<string, Change>();
  #cancelFlush: Cancel | undefined;
  #isInDoubt = false;

  constructor(writer: Writer, cells: Cells, listener: OutboxListener, patienceMs: number = PATIENCE_MS) {
    this.#writer = writer;
    this.#cells = cells;
    this.#listener = listener;
    this.#patienceMs = patienceMs;
  }

  /** All of the changes or none. */
  async write(changes: readonly Change[], keep: () => void): Promise<void> {
    // Its command was checked against a catalogue that may lack the change before it.
    if (this.#isInDoubt) throw tooSlow();
    let [hasBegun, hasGivenUp] = [false, false];
    const written = this.#writer.enqueue(async () => {
      if (hasGivenUp) return;
      hasBegun = true;
      const edits = this.#cells.editsFor(changes);
      await this.#writer.commit(this.#cells.operationsFor(edits)).finally(() => (this.#isInDoubt = false));
      this.#cells.hold(edits);
      for (const change of changes) this.#noted.delete(idOf(change));
      if (hasGivenUp) this.#listener.onLate(changes);
      else keep();
    });
    const patience = Promise.withResolvers<never>();
    const cancel = this.#writer.clock.after(this.#patienceMs, () => {
      hasGivenUp = true;
      this.#isInDoubt ||= hasBegun;
      patience.reject(hasBegun ? unknownOutcome() : tooSlow());
    });
    await Promise.race([written, patience.promise]).finally(cancel);
  }

  queue(change: Change): void {
    this.#noted.set(idOf(change), asShared(change));
    this.#flushAfter(GATHER_MS);
  }

  /** Resolves to nothing once all that was noted is in etcd, or else to why not. What fails is kept, and tried again. */
  async flush(): Promise<unknown> {
    this.#cancelFlush?.();
    this.#cancelFlush = undefined;
    try {
      await this.#writer.enqueue(() => this.#sendNoted());
      return undefined;
    } catch (error) {
      if (this.#writer.hasEnded) return unknownOutcome();
      this.#listener.onFailure(error);
      this.#flushAfter(RETRY_MS);
      return error;
    }
  }

  async #sendNoted(): Promise<void> {
    const noted = [...this.#noted];
    for (const edits of inBatches(this.#cells.editsFor(noted.map(([, change]) => change)))) {
      await this.#writer.commit(this.#cells.operationsFor(edits));
      this.#cells.hold(edits);
    }
    for (const [id, change] of noted) if (this.#noted.get(id) === change) this.#noted.delete(id);
  }

  #flushAfter(milliseconds: number): void {
    this.#cancelFlush ??= this.#writer.clock.after(milliseconds, () => void this.flush());
  }
}

function tooSlow(): EdgetideError {
  const remedy = 'Nothing was changed. Check etcd’s health, and try again.';
  return new EdgetideError('unavailable', 'etcd has yet to answer an earlier write.', remedy);
}
