import { isDeepStrictEqual } from 'node:util';
import { pause } from '../../../lib/support/clock.ts';
import type { State } from '../../state/index.ts';
import { checkJoin, localOf, membershipOf, setMembership } from '../../state/index.ts';
import type { Etcd, Change as KeyChange } from '../etcd/client.ts';
import { differences } from './cells.ts';
import type { DemandReader } from './demand-reader.ts';
import type { Keyring } from './keyring.ts';
import { DEMAND, MARKER, STORE } from './layout.ts';
import { sharedEntries } from './shared-form.ts';
import { openSnapshot, readRawSnapshot, type Snapshot } from './snapshot.ts';

const RETRY_MS = 500;

/** Keeps the fleet as etcd has it, while another orchestrator leads or none does. */
export class Follower {
  readonly #state: State;
  readonly #client: Etcd;
  readonly #keyring: Keyring;
  readonly #demand: DemandReader;
  readonly #onFailure: (error: unknown) => void;
  #following: AbortController | undefined;

  constructor(state: State, client: Etcd, keyring: Keyring, demand: DemandReader, onFailure: (error: unknown) => void) {
    this.#state = state;
    this.#client = client;
    this.#keyring = keyring;
    this.#demand = demand;
    this.#onFailure = onFailure;
  }

  start(): void {
    if (this.#following) return;
    this.#following = new AbortController();
    void this.#follow(this.#following.signal);
  }

  /** No change to the catalogue is taken in after this. */
  stop(): void {
    this.#following?.abort();
    this.#following = undefined;
  }

  /** Compares everything, so it needs no memory of what was missed, and mends a store that is ahead too. */
  async catchUp(signal: AbortSignal): Promise<Snapshot> {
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

  /** Whatever ends a watch, be it a compaction or a lost connection, the next begins by catching up. */
  async #follow(signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      const attempt = new AbortController();
      try {
        await this.#watch(AbortSignal.any([signal, attempt.signal]), (error) => attempt.abort(error));
        attempt.signal.throwIfAborted();
      } catch (error) {
        if (!signal.aborted) this.#onFailure(error);
        await pause(RETRY_MS, signal, this.#state.clock);
      } finally {
        attempt.abort();
      }
    }
  }

  async #watch(signal: AbortSignal, fail: (error: unknown) => void): Promise<void> {
    const snapshot = await this.catchUp(signal);
    this.#demand.copy().catch(fail);
    for await (const watched of this.#client.watch(STORE, snapshot.revision, signal)) {
      if (signal.aborted || watched.type === 'compacted') return;
      // Another fleet, none, or a new seal: that must be judged before the other changes are believed.
      if (watched.changes.some(({ key }) => key === MARKER)) return;
      if (!snapshot.marker) continue;
      this.#state.adopt(snapshot.cells.read(watched.changes));
      this.#takePages(watched.changes);
      this.#demand.copy().catch(fail);
    }
  }

  #takePages(changes: readonly KeyChange[]): void {
    for (const { key, value, deleted } of changes) {
      if (!key.startsWith(DEMAND)) continue;
      if (deleted) this.#demand.gone(key);
      else this.#demand.offer({ key, value });
    }
  }
}
