import { EventEmitter } from 'node:events';
import { refuseConflict } from '../lib/model/errors.ts';
import type { Caller } from '../lib/model/ownership.ts';
import type { Clock } from '../lib/support/clock.ts';
import type { AgentStore } from './state.ts';

// The orchestrator that waits for a roll call gives the host up after four seconds, so this must be well under that.
const ROLL_CALL_MS = 2000;
const FLEET_KEY = 'fleet/1';

/** Resolves to the run of the orchestrator that has answered, if one has. */
type RollCall = PromiseWithResolvers<string | undefined>;

/** One open event stream. */
export interface Reader extends Caller {
  /** Asks the orchestrator to show that it is still there. */
  callRoll(): void;
  disconnect(): void;
}

/**
 * Decides whom the agent obeys: one fleet, the highest epoch that a leader of that fleet has named, and within that
 * epoch the one orchestrator that is connected.
 */
export class Fence extends EventEmitter<{ moved: [] }> {
  readonly #facts: AgentStore['facts'];
  readonly #clock: Clock;
  readonly #readers = new Set<Reader>();
  /** The readers that were granted the lead. Those of the current epoch all belong to one orchestrator. */
  readonly #granted = new WeakSet<Reader>();
  #rollCall: RollCall | undefined;
  #fleet: string | undefined;
  #epoch: number;
  /** When a leader was last connected, or the epoch last changed. */
  #ledAt: number;

  constructor(facts: AgentStore['facts'], clock: Clock) {
    super();
    this.setMaxListeners(0);
    this.#facts = facts;
    this.#clock = clock;
    this.#ledAt = clock.monotonic();
    this.#fleet = facts.get(FLEET_KEY);
    this.#epoch = Number(facts.get('epoch') ?? 0);
  }

  /** Undefined while the agent is free. */
  get fleet(): string | undefined {
    return this.#fleet;
  }

  get epoch(): number {
    return this.#epoch;
  }

  /** For how long no leader of its epoch has been reading events. */
  get unledMs(): number {
    return this.#leaders().length > 0 ? 0 : Math.round(this.#clock.monotonic() - this.#ledAt);
  }

  /** Refuses an orchestrator of another fleet. */
  checkFleet(caller: Caller): void {
    if (!this.#isForeign(caller)) return;
    const remedy =
      'To take it back, add it again with --force. To let it go, remove it with `edgetide host rm --force`.';
    refuseConflict('The agent belongs to another fleet.', remedy);
  }

  /** Refuses a change from anyone but the leader. A higher epoch makes its sender the leader. */
  checkLeader(caller: Caller, epoch: number): void {
    this.checkFleet(caller);
    if (this.isContested({ ...caller, epoch: caller.epoch ?? 0 })) {
      const remedy = 'Stop that one, or take the host over with `edgetide host add --force`.';
      refuseConflict('The agent obeys another orchestrator, which is connected to it.', remedy);
    }
    if (epoch > this.#epoch) this.#moveTo(epoch);
    if (epoch === this.#epoch) return;
    const problem = `The command is from leader epoch ${epoch}, and this agent has seen ${this.#epoch}.`;
    refuseConflict(problem, 'Send commands from the current leader.');
  }

  /** Binds the agent to the caller's fleet and epoch, even a lower one, and disconnects whoever had it. */
  takeOver(caller: Caller, epoch: number): void {
    if (caller.fleet !== undefined) this.#bind(caller.fleet);
    for (const reader of [...this.#readers]) {
      const isDisplaced = reader.epoch === epoch && reader.run !== caller.run;
      if (isDisplaced || this.#isForeign(reader)) this.#drop(reader);
    }
    this.#moveTo(epoch);
  }

  /** Frees the agent for any fleet, which may be at any epoch. */
  release(): void {
    this.#facts.delete(FLEET_KEY);
    this.#fleet = undefined;
    for (const reader of this.#leaders()) this.#drop(reader);
    this.#moveTo(0);
  }

  /** Whether the caller claims the epoch in which another orchestrator leads. */
  isContested(caller: Caller): boolean {
    return caller.epoch === this.#epoch && this.#rivalsOf(caller).length > 0;
  }

  /**
   * Resolves to whether an orchestrator other than the caller leads the agent. An open connection does not show that,
   * since a power cut leaves one half open. So the leader is asked, and is disconnected if it does not answer.
   */
  async callRoll(caller: Caller): Promise<boolean> {
    // An older orchestrator cannot answer, so its open connection has to do.
    const asked = this.#rivalsOf(caller).filter(({ run }) => run !== undefined);
    if (asked.length === 0) return this.#rivalsOf(caller).length > 0;
    const answeredBy = await (this.#rollCall ?? this.#beginRollCall(asked)).promise;
    // If those that were asked have gone, another may have taken their place, and has yet to answer.
    return this.#rivalsOf(caller).some(({ run }) => run !== undefined && run === answeredBy) || this.callRoll(caller);
  }

  answerRollCall({ run }: Caller): void {
    if (this.#leaders().some((leader) => leader.run === run)) this.#endRollCall(run);
  }

  /** A reader that names an epoch claims the lead. Returns false if a rival has it; the reader then only listens. */
  admit(reader: Reader): boolean {
    this.checkFleet(reader);
    const isContested = this.isContested(reader);
    this.#readers.add(reader);
    if (isContested) return false;
    if (reader.epoch === undefined || reader.epoch < this.#epoch) return true;
    if (reader.fleet !== undefined) this.#bind(reader.fleet);
    if (reader.epoch > this.#epoch) this.#moveTo(reader.epoch);
    this.#granted.add(reader);
    return true;
  }

  leave(reader: Reader): void {
    if (this.#leaders().length > 0) this.#ledAt = this.#clock.monotonic();
    this.#readers.delete(reader);
    if (this.#leaders().length === 0) this.#endRollCall();
  }

  /** Lookups go to the leader alone, so that each is counted once. While there is none, they go to every reader. */
  getsLookups(reader: Reader): boolean {
    const leaders = this.#leaders();
    return leaders.length === 0 || leaders.includes(reader);
  }

  #beginRollCall(asked: readonly Reader[]): RollCall {
    const rollCall: RollCall = Promise.withResolvers();
    this.#rollCall = rollCall;
    const cancel = this.#clock.after(ROLL_CALL_MS, () => {
      for (const reader of asked) this.#drop(reader);
      this.#endRollCall();
    });
    void rollCall.promise.then(cancel);
    for (const reader of asked) reader.callRoll();
    return rollCall;
  }

  #endRollCall(answeredBy?: string): void {
    this.#rollCall?.resolve(answeredBy);
    this.#rollCall = undefined;
  }

  #drop(reader: Reader): void {
    this.leave(reader);
    reader.disconnect();
  }

  #bind(fleet: string): void {
    if (fleet === this.#fleet) return;
    this.#facts.set(FLEET_KEY, fleet);
    this.#fleet = fleet;
  }

  #moveTo(epoch: number): void {
    if (epoch === this.#epoch) return;
    this.#facts.set('epoch', String(epoch));
    this.#epoch = epoch;
    this.#ledAt = this.#clock.monotonic();
    this.emit('moved');
  }

  #isForeign({ fleet }: Caller): boolean {
    return fleet !== undefined && this.#fleet !== undefined && fleet !== this.#fleet;
  }

  #leaders(): Reader[] {
    return [...this.#readers].filter((reader) => reader.epoch === this.#epoch && this.#granted.has(reader));
  }

  #rivalsOf({ run }: Caller): Reader[] {
    return this.#leaders().filter((leader) => leader.run !== run);
  }
}
