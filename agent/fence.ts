import { EventEmitter } from 'node:events';
import { EdgetideError } from '../model/errors.ts';
import type { AgentStore } from './state.ts';

/** Remembers the highest epoch that a leader has named, and turns away every earlier leader. */
export class Fence extends EventEmitter<{ moved: [] }> {
  readonly #facts: AgentStore['facts'];
  /** The epoch that each open event stream was asked for with. */
  readonly #readers = new Map<object, number | undefined>();
  #epoch: number;
  #ledAt = performance.now();

  constructor(facts: AgentStore['facts']) {
    super();
    this.setMaxListeners(0);
    this.#facts = facts;
    this.#epoch = Number(facts.get('epoch') ?? 0);
  }

  get epoch(): number {
    return this.#epoch;
  }

  /** For how long no leader of its epoch has been reading events. */
  get unledMs(): number {
    return this.#isLed() ? 0 : Math.round(performance.now() - this.#ledAt);
  }

  /** To be called in the same turn of the event loop as the change that it guards. */
  check(epoch: number): void {
    if (epoch > this.#epoch) this.moveTo(epoch);
    if (epoch === this.#epoch) return;
    const problem = `The command is from leader epoch ${epoch}, and this agent has seen ${this.#epoch}.`;
    throw new EdgetideError('conflict', problem, 'Send commands from the current leader.');
  }

  /** Down as well as up, for a host that is taken into another fleet. */
  moveTo(epoch: number): void {
    this.#facts.set('epoch', String(epoch));
    this.#epoch = epoch;
    this.#ledAt = performance.now();
    this.emit('moved');
  }

  /** A leader names its epoch, and a standby none. Returns the function to call when the reader has left. */
  admit(reader: object, epoch: number | undefined): () => void {
    if (epoch !== undefined && epoch > this.#epoch) this.moveTo(epoch);
    this.#readers.set(reader, epoch);
    return () => {
      if (this.#isLed()) this.#ledAt = performance.now();
      this.#readers.delete(reader);
    };
  }

  /** Only the leader, so that a lookup is counted once. While it is away, anyone who can answer. */
  getsLookups(reader: object): boolean {
    return this.#readers.get(reader) === this.#epoch || !this.#isLed();
  }

  #isLed(): boolean {
    return [...this.#readers.values()].includes(this.#epoch);
  }
}
