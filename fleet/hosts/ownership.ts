import type { AgentEvent } from '../../lib/model/agent-wire.ts';
import { EdgetideError, messageOf } from '../../lib/model/errors.ts';
import type { Instance } from '../../lib/model/instance.ts';
import type { State } from '../state/index.ts';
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

// How long a copy waits after an agent's orchestrator has left, since that may only be a restart or a short outage.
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
interface Allegiance {
  fleet?: string | null;
  epoch: number;
  unledMs: number;
}

/**
 * Names this orchestrator to its agents, and keeps it from fighting another over them. Without etcd nothing elects
 * one of two, so a copy of a store only listens until the original has gone, and then leads in a higher epoch. An
 * orchestrator that has met a living rival stays stopped, so a short outage of the rival's links moves no agent.
 */
export class Ownership implements Sender {
  readonly run: string;
  readonly #state: State;
  readonly #links: AgentLinks;
  readonly #allegiances = new Map<string, Allegiance>();
  /** The hosts with a roll call under way. */
  readonly #calling = new Set<string>();
  /** The instances that a copy knew as it opened. Set until it takes over. */
  #knownToCopy: Instance[] | undefined;
  #hasMetRival = false;
  #fleet: string | undefined;

  /** Construct it before any link, since a link claims its agent at once. */
  constructor(state: State, links: AgentLinks) {
    const { store, leadership } = state;
    this.run = state.ids.uuid();
    this.#state = state;
    state.events.on('host', (name, host) => !host && queueMicrotask(() => this.#hostRemoved(name)));
    this.#links = links;
    this.#tryToWrite(() => noteIfOutdated(store));
    const provenance = provenanceOf(store);
    const file = fileIdOf(store.path);
    if (provenance && provenance.file !== file && this.#isWithoutEtcd && lastingHosts(store).length > 0) {
      const known = storedInstances(store);
      this.#knownToCopy = known;
      leadership.standAside(WAITING);
      // The instance store is about to learn the other instances, and a restart must not then take them for known.
      this.#tryToWrite(() => spareUnknown(store, known));
      return;
    }
    // On a full disk the fleet has no ID until the next start, since agents must not bind to one that is then lost.
    this.#tryToWrite(() => {
      if (this.#isWithoutEtcd) this.#storeFleetId();
      if (provenance?.file === file) return;
      const backupOf = this.#isWithoutEtcd ? provenance?.backupOf : undefined;
      store.writeNow(() => setProvenance(store, { file, backupOf }));
    });
  }

  /** The fleet's ID, which a move to etcd keeps. A standby learns it before it learns of any host. */
  get fleet(): string | undefined {
    if (this.#fleet) return this.#fleet;
    const membership = membershipOf(this.#state.store);
    if (this.#isWithoutEtcd || membership?.onEtcd) this.#fleet = membership?.fleet;
    return this.#fleet;
  }

  get epoch(): number | undefined {
    return this.#state.leadership.epoch;
  }

  get hasMetRival(): boolean {
    return this.#hasMetRival && !this.#state.leadership.leads;
  }

  /** Whether this orchestrator can lead only by --force, or once the other one has gone. */
  get isDisplaced(): boolean {
    return this.#isWithoutEtcd && !this.#state.leadership.leads;
  }

  require(): number {
    return this.#state.leadership.require();
  }

  agentSaid(host: string, event: AgentEvent): void {
    if (event.type === 'heartbeat' && event.rollCall && this.#state.leadership.leads) {
      // An answer that is lost only makes the agent close this link, which is then made again.
      const client = this.#links.client(host);
      client?.call('answerRollCall').catch(() => undefined);
    }
    if (event.type === 'snapshot') {
      this.#allegiances.set(host, { fleet: event.fleet, epoch: event.epoch ?? 0, unledMs: 0 });
      if (event.rival) this.#metRival(host);
    }
    if (event.type !== 'heartbeat') return;
    const { epoch = 0, unledMs = 0 } = event;
    this.#allegiances.set(host, { ...this.#allegiances.get(host), epoch, unledMs });
    if (!this.#knownToCopy || this.#hasMetRival) return;
    if (unledMs === 0) void this.#callRoll(host);
    else if (this.#areAgentsLeaderless()) this.#tryToWrite(() => this.takeOverFleet());
  }

  /** A copy that has lost its last host has nobody left to wait for. */
  #hostRemoved(host: string): void {
    this.#allegiances.delete(host);
    if (this.isDisplaced && (this.#knownToCopy || this.#hasMetRival) && lastingHosts(this.#state.store).length === 0) {
      this.#tryToWrite(() => this.takeOverFleet());
    }
  }

  /** Leads in an epoch above all that were seen, `seen` included, which every agent of the fleet will obey. */
  takeOverFleet(seen = 0): void {
    const { store } = this.#state;
    const epoch = 1 + Math.max(seen, storedEpoch(store), ...[...this.#allegiances.values()].map(({ epoch }) => epoch));
    spareUnknown(store, this.#knownToCopy ?? []);
    this.#storeFleetId();
    raiseEpoch(store, epoch);
    store.writeNow(() => setProvenance(store, { ...provenanceOf(store), file: fileIdOf(store.path) }));
    if (storedEpoch(store) !== epoch) {
      throw new EdgetideError('unavailable', 'The store cannot be written.', 'Check the space on its disk.');
    }
    this.#knownToCopy = undefined;
    this.#hasMetRival = false;
    this.#state.leadership.resume(epoch);
  }

  get #isWithoutEtcd(): boolean {
    return this.#state.leadership.election.status === undefined;
  }

  /** A backup from before fleets had IDs takes the one that all its agents have since been given. */
  #storeFleetId(): void {
    if (membershipOf(this.#state.store)) return;
    const [theirs, ...others] = new Set([...this.#allegiances.values()].flatMap(({ fleet }) => fleet ?? []));
    const fleet = theirs && others.length === 0 ? theirs : this.#state.ids.uuid();
    setMembership(this.#state.store, { fleet, onEtcd: false });
  }

  #areAgentsLeaderless(): boolean {
    const hosts = lastingHosts(this.#state.store).flatMap(({ name }) => this.#state.hosts.get(name) ?? []);
    const heard = hosts.filter(({ state }) => state !== 'unreachable');
    return heard.length > 0 && heard.every(({ name }) => (this.#allegiances.get(name)?.unledMs ?? 0) >= PATIENCE_MS);
  }

  async #callRoll(host: string): Promise<void> {
    const client = this.#links.client(host);
    if (!client || this.#calling.has(host)) return;
    this.#calling.add(host);
    // Protocol 1 has no roll call, so the copy just waits for as long as such an agent has a leader.
    const roll = await client.call('callRoll').catch(() => undefined);
    this.#calling.delete(host);
    if (roll?.answered && this.#knownToCopy) this.#metRival(host);
  }

  #metRival(host: string): void {
    const led = this.#state.leadership.leads;
    this.#hasMetRival = true;
    this.#state.leadership.standAside(
      `${this.#knownToCopy ? `${IS_COPY}, and` : 'Scaling has stopped:'} another orchestrator of this fleet leads the agent on ${host}. ` +
        `This one changes nothing. To use it instead, stop the other and restart this one, or add that host again with --force.`,
    );
    // The links open again without an epoch, which releases the agents that this orchestrator had claimed.
    if (led) this.#links.claimAll();
  }

  #tryToWrite(write: () => void): void {
    try {
      write();
    } catch (error) {
      if (!this.#knownToCopy) return;
      const problem = `${IS_COPY}, and cannot be written (${messageOf(error)}). Check the space on its disk.`;
      this.#state.leadership.standAside(problem);
    }
  }
}
