import { EdgetideError, messageOf } from '../../../lib/model/errors.ts';
import { within } from '../../../lib/support/clock.ts';
import { makeKeyPair } from '../../../lib/support/ssh-keys.ts';
import { TUNNEL_KEY } from '../../hosts/index.ts';
import type { Change, Mirror, State, UnitSample } from '../../state/index.ts';
import { checkJoin, localOf, setMembership } from '../../state/index.ts';
import type { Etcd, Guard } from '../etcd/client.ts';
import { isFault } from '../etcd/errors.ts';
import { Cells, differences } from './cells.ts';
import { DemandReader } from './demand-reader.ts';
import { Follower } from './follower.ts';
import { KeyMissing, type Keyring } from './keyring.ts';
import { MARKER, markerText, readMarker } from './layout.ts';
import { sharedEntries } from './shared-form.ts';
import type { Snapshot } from './snapshot.ts';
import { Term } from './term.ts';
import { notLeading, Writer } from './writer.ts';

// Scaling waits no longer than this for history. Predictors train again if more of it comes later.
const DEMAND_WAIT_MS = 1500;
const CLOSE_WAIT_MS = 1000;
const REPEAT_FAULT_MS = 60_000;

/** Makes a fleet's store a copy of what etcd holds. It follows etcd, but for the terms in which it leads. */
export class Replica implements Mirror {
  readonly #state: State;
  readonly #client: Etcd;
  readonly #keyring: Keyring;
  readonly #compacts: boolean;
  readonly #demand: DemandReader;
  readonly #follower: Follower;
  readonly #closed = new AbortController();
  #term: Term | undefined;
  #attempt: AbortController | undefined;
  #lastFault = { message: '', at: 0 };

  /** Make it after `checkStart`, and before the fleet takes any command. It needs no answer from etcd. */
  constructor(state: State, client: Etcd, keyring: Keyring, compacts: boolean) {
    this.#state = state;
    this.#client = client;
    this.#keyring = keyring;
    this.#compacts = compacts;
    this.#demand = new DemandReader(client, state.store, state.clock, {
      isPredicting: () => state.leadership.leads,
      onRetrain: (subject) => state.historyChanged(subject),
    });
    this.#follower = new Follower(state, client, keyring, this.#demand, (error) => this.#failed(error));
    state.store.mirror = this;
    this.#follower.start();
  }

  /** What the leader has found that etcd's owner must see to. */
  get warnings(): string[] {
    return this.#term?.warnings ?? [];
  }

  /** The election's `admit`. Throws if etcd holds another fleet, has lost this one, or needs a key that is not here. */
  async admit(): Promise<void> {
    const marker = readMarker((await this.#client.get(MARKER))?.value);
    checkJoin(localOf(this.#state.store), marker);
    this.#keyring.keyFor(marker);
  }

  /**
   * The election's `prepare`: catches up with etcd, and from then on writes there under `guard`. It follows again once
   * the signal aborts, or if this throws.
   */
  async lead({ guard, signal: over }: { guard: Guard; signal: AbortSignal }): Promise<void> {
    this.#attempt?.abort();
    const attempt = new AbortController();
    const signal = AbortSignal.any([over, attempt.signal, this.#closed.signal]);
    signal.throwIfAborted();
    this.#attempt = attempt;
    this.#follower.stop();
    signal.addEventListener('abort', () => this.#follow(), { once: true });
    try {
      await this.#begin(guard, signal);
    } catch (error) {
      attempt.abort();
      throw error;
    }
  }

  async write(changes: readonly Change[], keep: () => void): Promise<void> {
    await this.#leading().write(changes, keep);
  }

  queue(change: Change): void {
    this.#term?.queue(change);
  }

  async seed(samples: readonly UnitSample[]): Promise<void> {
    await this.#leading().seed(samples);
  }

  async inTurn<Result>(command: () => Result | Promise<Result>): Promise<Result> {
    return this.#leading().inTurn(command);
  }

  /** For the leader, once every orchestrator has its key. */
  async seal(): Promise<void> {
    await this.#term?.seal();
  }

  /** The leader does this by itself every few minutes. */
  async tidy(now: number): Promise<void> {
    await this.#leading().tidy(now);
  }

  /** Call it before the lead is given up, so that the last targets get to etcd, and before the fleet is closed. */
  async close(): Promise<void> {
    if (this.#term) await within(CLOSE_WAIT_MS, this.#term.flush(), this.#state.clock);
    this.#closed.abort();
    this.#follower.stop();
    this.#demand.close();
  }

  async #begin(guard: Guard, signal: AbortSignal): Promise<void> {
    const [state, client, keyring] = [this.#state, this.#client, this.#keyring];
    const snapshot = await this.#follower.catchUp(signal);
    signal.throwIfAborted();
    const writer = new Writer(client, guard, snapshot.head, state);
    signal.addEventListener('abort', () => writer.end(), { once: true });
    const cells = snapshot.marker ? snapshot.cells : await this.#beginFleet(writer, snapshot);
    const copied = this.#demand.copy().catch((error: unknown) => this.#failed(error));
    await within(DEMAND_WAIT_MS, copied, state.clock);
    signal.throwIfAborted();
    const parts = { state, client, keyring, writer, cells, demand: this.#demand, compacts: this.#compacts };
    const term = new Term(parts, (error) => this.#failed(error));
    this.#term = term;
    // What the agents have said here while none led, and all that a new fleet begins with.
    for (const change of differences(snapshot.entries, sharedEntries(state.store))) term.queue(change);
    if (state.store.sshKeys.get(TUNNEL_KEY)) return;
    const key: Change[] = [{ kind: 'ssh_keys', key: TUNNEL_KEY, value: makeKeyPair() }];
    await term.write(key, () => state.adopt(key));
  }

  /** A new fleet is sealed from its first write. */
  async #beginFleet(writer: Writer, { keys }: Snapshot): Promise<Cells> {
    if (keys.length > 0) {
      const remedy = 'Run `edgetide etcd move` on the orchestrator that led last, or choose another --etcd-prefix.';
      throw new EdgetideError('conflict', `etcd holds a fleet’s keys, but not its ${MARKER}.`, remedy);
    }
    const key = this.#keyring.ensureKey();
    const marker = { fleet: this.#state.ids.uuid(), keyId: key.id };
    await writer.send([{ put: MARKER, value: markerText(marker) }]);
    this.#keyring.keyFor(marker);
    setMembership(this.#state.store, { fleet: marker.fleet, onEtcd: true });
    return new Cells({ key });
  }

  #follow(): void {
    this.#term?.end();
    this.#term = undefined;
    if (!this.#closed.signal.aborted) this.#follower.start();
  }

  #leading(): Term {
    const { leadership } = this.#state;
    // An outranked leader may still add a host, since that is the remedy.
    if (leadership.election.epoch === undefined) leadership.require();
    if (!this.#term) throw notLeading();
    return this.#term;
  }

  #failed(error: unknown): void {
    // The election tells of these.
    if (this.#closed.signal.aborted || isFault(error, 'unreachable', 'no-quorum') || error instanceof KeyMissing)
      return;
    // A read that a compaction overtook is made again.
    if (isFault(error, 'compacted')) return;
    const [message, at] = [messageOf(error), this.#state.clock.monotonic()];
    if (message === this.#lastFault.message && at - this.#lastFault.at < REPEAT_FAULT_MS) return;
    this.#lastFault = { message, at };
    this.#state.events.fault(message);
  }
}
