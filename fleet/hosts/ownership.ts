import type { AgentEvent } from '../../lib/model/agent-wire.ts';
import { EdgetideError, messageOf } from '../../lib/model/errors.ts';
import type { Instance } from '../../lib/model/instance.ts';
import type { LeaderGuard, State, Store } from '../state/index.ts';
import {
  fileIdOf,
  lastingHosts,
  membershipOf,
  noteIfOutdated,
  provenanceOf,
  raiseEpoch,
  setMembership,
  setProvenance,
  spareUnknown,
  storedEpoch,
  storedInstances,
} from '../state/index.ts';
import type { AgentClient, Sender } from './agent-client.ts';

// A copy leaves an agent alone for this long after its orchestrator has left, since that may only be a restart or a blip.
const PATIENCE_MS = 10_000;
const IS_COPY = 'Scaling has stopped: this data directory is a restored backup or a copy';
const WAITING =
  `${IS_COPY}. It takes over once a host answers, and no host has had another orchestrator for ${PATIENCE_MS / 1000} s. ` +
  'To take over now, add one of its hosts again with --force.';

interface AgentLinks {
  client(name: string): AgentClient | undefined;
  claimAll(): void;
}

/** What an agent last said of whom it obeys. */
interface Sighting {
  fleet?: string | null;
  epoch: number;
  unledMs: number;
}

/**
 * Names this orchestrator to its agents, and keeps it from fighting another over them. Without etcd nothing elects
 * one of two, so a copy of a store only listens until the original has gone, and then leads in a higher epoch. An
 * orchestrator that has met a living rival stays stopped, so a blip in the rival's links moves no agent.
 */
export class Ownership implements Sender {
  readonly run: string;
  readonly #state: State;
  readonly #store: Store;
  readonly #leadership: LeaderGuard;
  readonly #links: AgentLinks;
  readonly #sightings = new Map<string, Sighting>();
  /** The hosts with a roll call under way. */
  readonly #calling = new Set<string>();
  /** The instances that a copy knew as it opened. Set until it takes over. */
  #knownToCopy: Instance[] | undefined;
  #hasMetRival = false;
  #fleet: string | undefined;

  /** Make it before any link, since a link claims its agent at once. */
  constructor(state: State, links: AgentLinks) {
    const { store, leadership } = state;
    this.run = state.ids.uuid();
    this.#state = state;
    state.events.on('host', (name, host) => !host && queueMicrotask(() => this.#hostRemoved(name)));
    this.#store = store;
    this.#leadership = leadership;
    this.#links = links;
    this.#attempt(() => noteIfOutdated(store));
    const provenance = provenanceOf(store);
    const file = fileIdOf(store.path);
    if (provenance && provenance.file !== file && this.#isSole && lastingHosts(store).length > 0) {
      const known = storedInstances(store);
      this.#knownToCopy = known;
      leadership.standAside(WAITING);
      // The instance store is about to learn the other instances, and a restart must not then take them for known.
      this.#attempt(() => spareUnknown(store, known));
      return;
    }
    // On a full disk the fleet has no ID until the next start, since agents must not bind to one that is then lost.
    this.#attempt(() => {
      if (this.#isSole) this.#storeFleetId();
      if (provenance?.file === file) return;
      store.writeNow(() => setProvenance(store, { file, backupOf: this.#isSole ? provenance?.backupOf : undefined }));
    });
  }

  /** With etcd it is the fleet's ID there, which a move takes along. A standby learns it before it learns any host. */
  get fleet(): string | undefined {
    if (this.#fleet) return this.#fleet;
    const membership = membershipOf(this.#store);
    if (this.#isSole || membership?.onEtcd) this.#fleet = membership?.fleet;
    return this.#fleet;
  }

  get epoch(): number | undefined {
    return this.#leadership.epoch;
  }

  get hasMetRival(): boolean {
    return this.#hasMetRival && !this.#leadership.leads;
  }

  /** Whether only its owner's word, or the other's absence, can make this orchestrator lead. */
  get isDisplaced(): boolean {
    return this.#isSole && !this.#leadership.leads;
  }

  require(): number {
    return this.#leadership.require();
  }

  agentSaid(host: string, event: AgentEvent): void {
    if (event.type === 'heartbeat' && event.rollCall && this.#leadership.leads) {
      // An answer that is lost only makes the agent close this link, which is then made again.
      this.#links
        .client(host)
        ?.answerRollCall()
        .catch(() => undefined);
    }
    if (event.type === 'snapshot') {
      this.#sightings.set(host, { fleet: event.fleet, epoch: event.epoch ?? 0, unledMs: 0 });
      if (event.rival) this.#metRival(host);
    }
    if (event.type !== 'heartbeat') return;
    const { epoch = 0, unledMs = 0 } = event;
    this.#sightings.set(host, { ...this.#sightings.get(host), epoch, unledMs });
    if (!this.#knownToCopy || this.#hasMetRival) return;
    if (unledMs === 0) void this.#callRoll(host);
    else if (this.#areAgentsAbandoned()) this.#attempt(() => this.takeOverFleet());
  }

  /** A copy that has lost its last host has nobody left to wait for. */
  #hostRemoved(host: string): void {
    this.#sightings.delete(host);
    if (this.isDisplaced && (this.#knownToCopy || this.#hasMetRival) && lastingHosts(this.#store).length === 0) {
      this.#attempt(() => this.takeOverFleet());
    }
  }

  /** Leads in an epoch above all that were seen, `seen` included, which every agent of the fleet then obeys unasked. */
  takeOverFleet(seen = 0): void {
    const store = this.#store;
    const epoch = 1 + Math.max(seen, storedEpoch(store), ...[...this.#sightings.values()].map(({ epoch }) => epoch));
    spareUnknown(store, this.#knownToCopy ?? []);
    this.#storeFleetId();
    raiseEpoch(store, epoch);
    store.writeNow(() => setProvenance(store, { ...provenanceOf(store), file: fileIdOf(store.path) }));
    if (storedEpoch(store) !== epoch) {
      throw new EdgetideError('unavailable', 'The store cannot be written.', 'Check the space on its disk.');
    }
    this.#knownToCopy = undefined;
    this.#hasMetRival = false;
    this.#leadership.resume(epoch);
  }

  get #isSole(): boolean {
    return this.#leadership.election.status === undefined;
  }

  /** A backup from before fleets had IDs takes the one that all its agents have since been given. */
  #storeFleetId(): void {
    if (membershipOf(this.#store)) return;
    const [theirs, ...others] = new Set([...this.#sightings.values()].flatMap(({ fleet }) => fleet ?? []));
    setMembership(this.#store, {
      fleet: theirs && others.length === 0 ? theirs : this.#state.ids.uuid(),
      onEtcd: false,
    });
  }

  #areAgentsAbandoned(): boolean {
    const hosts = lastingHosts(this.#store).flatMap(({ name }) => this.#state.hosts.get(name) ?? []);
    const heard = hosts.filter(({ state }) => state !== 'unreachable');
    return heard.length > 0 && heard.every(({ name }) => (this.#sightings.get(name)?.unledMs ?? 0) >= PATIENCE_MS);
  }

  async #callRoll(host: string): Promise<void> {
    const client = this.#links.client(host);
    if (!client || this.#calling.has(host)) return;
    this.#calling.add(host);
    // An older agent has no roll call, so the copy just waits for as long as that agent has a leader.
    const isAnswered = await client.callRoll().catch(() => false);
    this.#calling.delete(host);
    if (isAnswered && this.#knownToCopy) this.#metRival(host);
  }

  #metRival(host: string): void {
    const led = this.#leadership.leads;
    this.#hasMetRival = true;
    this.#leadership.standAside(
      `${this.#knownToCopy ? `${IS_COPY}, and` : 'Scaling has stopped:'} another orchestrator of this fleet leads the agent on ${host}. ` +
        `This one changes nothing. To use it instead, stop the other and restart this one, or add that host again with --force.`,
    );
    // The links open again without an epoch, which lets go of any agent that this one had got.
    if (led) this.#links.claimAll();
  }

  #attempt(write: () => void): void {
    try {
      write();
    } catch (error) {
      if (!this.#knownToCopy) return;
      this.#leadership.standAside(
        `${IS_COPY}, and cannot be written (${messageOf(error)}). Check the space on its disk.`,
      );
    }
  }
}
