import { isDeepStrictEqual } from 'node:util';
import { messageOf, refuseConflict } from '../../../lib/model/errors.ts';
import { backOffMs } from '../../../lib/support/back-off.ts';
import { pause, within } from '../../../lib/support/clock.ts';
import { makeKeyPair } from '../../../lib/support/ssh-keys.ts';
import { TUNNEL_KEY } from '../../hosts/index.ts';
import {
  type Change,
  checkJoin,
  localOf,
  type Mirror,
  membershipOf,
  type State,
  setMembership,
} from '../../state/index.ts';
import type { Term } from '../etcd/campaign.ts';
import type { Etcd } from '../etcd/client.ts';
import { isFault } from '../etcd/errors.ts';
import { Compactor } from './compaction.ts';
import { DemandReader, DemandWriter } from './demand-copy.ts';
import { differences, EtcdKeyCodec, openSnapshot, readRawSnapshot, type Snapshot, sharedEntries } from './key-codec.ts';
import { MARKER, markerText, readMarker, STORE } from './layout.ts';
import { Replicator } from './replicator.ts';
import { sealFleet } from './sealer.ts';
import { KeyMissing, type Keyring } from './sealing-key.ts';
import { GuardedWriter, notLeading } from './writer.ts';

// Scaling waits no longer than this for history. Predictors train again if more of it comes later.
const DEMAND_WAIT_MS = 1500;
const CLOSE_WAIT_MS = 1000;
const [FIRST_RETRY_MS, LONGEST_RETRY_MS] = [500, 2000];
const REPEAT_FAULT_MS = 60_000;

/** Keeps a fleet's store a copy of etcd. It watches etcd, except during a term as leader, when it writes there. */
export class Replica implements Mirror {
  readonly #state: State;
  readonly #client: Etcd;
  readonly #keyring: Keyring;
  readonly #compacts: boolean;
  readonly #demand: DemandReader;
  readonly #closed = new AbortController();
  #watching: AbortController | undefined;
  #leading: AbortController | undefined;
  #replicator: Replicator | undefined;
  #lastFault = { message: '', at: 0 };

  /** Make it after `checkStart`, and before the fleet takes any command. It needs no answer from etcd. */
  constructor(state: State, client: Etcd, keyring: Keyring, compacts: boolean) {
    this.#state = state;
    this.#client = client;
    this.#keyring = keyring;
    this.#compacts = compacts;
    this.#demand = new DemandReader(client, state.store, state);
    state.store.mirror = this;
    void this.#watch();
  }

  /** What the leader has found that etcd's owner must see to. */
  get warnings(): string[] {
    return this.#replicator?.parts.compactor.warnings ?? [];
  }

  /** The election's `admit`. Throws if etcd holds another fleet, has lost this one, or needs a key that is not here. */
  async admit(): Promise<void> {
    const marker = readMarker((await this.#client.get(MARKER))?.value);
    checkJoin(localOf(this.#state.store), marker);
    this.#keyring.keyFor(marker);
  }

  /** The election's `prepare`. Catches up with etcd, and writes there until the term ends or this throws. */
  async lead(term: Term): Promise<void> {
    this.#leading?.abort();
    const leading = new AbortController();
    const signal = AbortSignal.any([term.signal, leading.signal, this.#closed.signal]);
    signal.throwIfAborted();
    this.#leading = leading;
    this.#watching?.abort();
    signal.addEventListener('abort', () => void this.#watch());
    await this.#begin({ ...term, signal }).catch((error: unknown) => {
      leading.abort();
      throw error;
    });
  }

  queue(change: Change): void {
    this.#replicator?.queue(change);
  }

  asLeader(): Replicator {
    const { leadership } = this.#state;
    // An outranked leader may still add a host, since that is the remedy.
    if (leadership.election.epoch === undefined) leadership.require();
    if (!this.#replicator) throw notLeading();
    return this.#replicator;
  }

  /** Has a leader seal the values that are in the clear, and drop them from etcd's history if it may. */
  async seal(): Promise<void> {
    if (!this.#replicator) return;
    const { writer, codec, compactor } = this.#replicator.parts;
    if (await sealFleet(writer, codec, this.#keyring)) await compactor.run(this.#state.clock.now());
  }

  /** Call it before the lead is given up, so that the last targets get to etcd, and before the fleet is closed. */
  async close(): Promise<void> {
    if (this.#replicator) await within(CLOSE_WAIT_MS, this.#replicator.flush(), this.#state.clock);
    this.#closed.abort();
    this.#demand.isClosed = true;
  }

  async #begin(term: Term): Promise<void> {
    const state = this.#state;
    const snapshot = await this.#catchUp(term.signal);
    term.signal.throwIfAborted();
    const writer = new GuardedWriter(this.#client, state, term, snapshot.head);
    const codec = snapshot.marker ? snapshot.codec : await this.#createFleet(writer, snapshot);
    await within(DEMAND_WAIT_MS, this.#demand.copy().catch(this.#failed), state.clock);
    term.signal.throwIfAborted();
    const [demand, compactor] = [new DemandWriter(writer, this.#demand), new Compactor(writer, this.#compacts)];
    const replicator = new Replicator({ writer, codec, demand, compactor, onFailure: this.#failed });
    this.#replicator = replicator;
    // etcd lacks what the agents reported while nobody led, and all that a new fleet begins with.
    for (const change of differences(snapshot.entries, sharedEntries(state.store))) replicator.queue(change);
    if (state.store.sshKeys.get(TUNNEL_KEY)) return;
    const key: Change[] = [{ kind: 'ssh_keys', key: TUNNEL_KEY, value: makeKeyPair() }];
    await replicator.write(key, () => state.adopt(key));
  }

  /** A new fleet is sealed from its first write. */
  async #createFleet(writer: GuardedWriter, { keys }: Snapshot): Promise<EtcdKeyCodec> {
    if (keys.length > 0) {
      const remedy = 'Run `edgetide etcd move` on the orchestrator that led last, or choose another --etcd-prefix.';
      refuseConflict(`etcd holds a fleet’s keys, but not its ${MARKER}.`, remedy);
    }
    const key = this.#keyring.ensureKey();
    const marker = { fleet: this.#state.ids.uuid(), keyId: key.id };
    await writer.send([{ put: MARKER, value: markerText(marker) }]);
    this.#keyring.keyFor(marker);
    setMembership(this.#state.store, { fleet: marker.fleet, onEtcd: true });
    return new EtcdKeyCodec({ key });
  }

  /** Compares every entry, so it needs no memory of what was missed, and also corrects a store that is ahead. */
  async #catchUp(signal: AbortSignal): Promise<Snapshot> {
    const { store } = this.#state;
    const raw = await readRawSnapshot(this.#client, signal);
    signal.throwIfAborted();
    const entries = sharedEntries(store);
    checkJoin(localOf(store, entries), raw.marker);
    const snapshot = openSnapshot(raw, this.#keyring);
    if (snapshot.marker) {
      const membership = { fleet: snapshot.marker.fleet, onEtcd: true };
      if (!isDeepStrictEqual(membershipOf(store), membership)) setMembership(store, membership);
      this.#state.adopt(differences(entries, snapshot.entries));
    }
    await this.#demand.list(signal);
    return snapshot;
  }

  /** Watches until the next term. Whatever ends one watch, such as a compaction, the next begins by catching up. */
  async #watch(): Promise<void> {
    this.#replicator = undefined;
    this.#watching = new AbortController();
    const signal = AbortSignal.any([this.#watching.signal, this.#closed.signal]);
    for (let failures = 0; !signal.aborted; ) {
      const attempt = new AbortController();
      try {
        const snapshot = await this.#catchUp(signal);
        failures = 0;
        await this.#adoptChanges(snapshot, AbortSignal.any([signal, attempt.signal]), (error) => attempt.abort(error));
        attempt.signal.throwIfAborted();
      } catch (error) {
        if (!signal.aborted) this.#failed(error);
        await pause(backOffMs(++failures, FIRST_RETRY_MS, LONGEST_RETRY_MS), signal, this.#state.clock);
      } finally {
        attempt.abort();
      }
    }
  }

  async #adoptChanges(since: Snapshot, signal: AbortSignal, fail: (error: unknown) => void): Promise<void> {
    this.#demand.copy().catch(fail);
    for await (const watched of this.#client.watch(STORE, since.revision, signal)) {
      if (signal.aborted || watched.type === 'compacted') return;
      // A changed marker means another fleet, none, or a new seal, which must be checked before anything is adopted.
      if (watched.changes.some(({ key }) => key === MARKER)) return;
      if (!since.marker) continue;
      this.#state.adopt(since.codec.read(watched.changes));
      this.#demand.adopt(watched.changes).catch(fail);
    }
  }

  readonly #failed = (error: unknown): void => {
    // The election reports a missing key or quorum, and a read that a compaction overtook is made again.
    const isExpected = isFault(error, 'unreachable', 'no-quorum', 'compacted') || error instanceof KeyMissing;
    if (isExpected || this.#closed.signal.aborted) return;
    const [message, at] = [messageOf(error), this.#state.clock.monotonic()];
    if (message === this.#lastFault.message && at - this.#lastFault.at < REPEAT_FAULT_MS) return;
    this.#lastFault = { message, at };
    this.#state.events.fault(message);
  };
}
