import { timingSafeEqual } from 'node:crypto';
import type { AgentEvent } from '../../lib/model/agent-wire.ts';
import type { Clock, Ids } from '../../lib/support/clock.ts';
import { pause, RANDOM_IDS, SYSTEM_CLOCK } from '../../lib/support/clock.ts';
import type { Dns } from '../dns/index.ts';
import type { Election, State, Store } from '../state/index.ts';
import { localOf, raiseEpoch, storedEpoch } from '../state/index.ts';
import { NameTaken, type Participant } from './etcd/campaign.ts';
import type { Etcd } from './etcd/client.ts';
import { EtcdClient } from './etcd/client.ts';
import { EtcdElection } from './etcd/election.ts';
import type { Member } from './etcd/election-state.ts';
import { abandonedEpoch, disagreements } from './etcd/election-state.ts';
import { Replica } from './replica/replica.ts';
import { Sealer } from './replica/sealer.ts';
import { KeyMissing, Keyring } from './replica/sealing-key.ts';
import type { FailoverSettings } from './settings.ts';

const ABANDONED_AFTER_LEASES = 3;
const SETTLE_LIMIT_MS = 5000;
const HANDOVER_LIMIT_MS = 3000;
const PAUSE_MS = 25;

/** Builds the election and the replica for a fleet that is kept in etcd. It joins the election at `start`. */
export class Failover<Modules extends { state: State; dns: Dns } = { state: State; dns: Dns }> {
  readonly modules: Modules;
  readonly client: Etcd;
  readonly settings: FailoverSettings;
  readonly keyring: Keyring;
  readonly #clock: Clock;
  readonly #election: EtcdElection;
  readonly #replica: Replica;
  readonly #sealer: Sealer;
  readonly #self: Member;
  readonly #participant: Participant;
  /** By host. */
  readonly #agentEpochs = new Map<string, { epoch: number; unledMs?: number }>();
  readonly #closed = new AbortController();
  #isStarted = false;
  #runsFlows = false;
  #steppingDown: Promise<void> | undefined;

  /** `open` makes the modules, which obey the election that it is given. A simulation supplies `outside`. */
  constructor(
    dataDir: string,
    settings: FailoverSettings,
    open: (election: Election) => Modules,
    outside: { clock?: Clock; ids?: Ids; etcd?: Etcd } = {},
  ) {
    const { clock = SYSTEM_CLOCK, ids = RANDOM_IDS, etcd = new EtcdClient(settings.etcd) } = outside;
    const [{ name }, keyring] = [settings, new Keyring(dataDir)];
    [this.settings, this.client, this.keyring, this.#clock] = [settings, etcd, keyring, clock];
    this.#self = { name, url: '', token: `edgetide_${Buffer.from(ids.hex(32), 'hex').toString('base64url')}` };
    this.#participant = this.#makeParticipant();
    this.#election = new EtcdElection(etcd, this.#participant, clock);
    this.modules = open(this.#election);
    const { state } = this.modules;
    this.#replica = new Replica(state, etcd, keyring, settings.compacts);
    this.#sealer = new Sealer({ name, state, keyring, election: this.#election, seal: () => this.#replica.seal() });
    state.warnings.push(() => this.#replica.warnings);
    state.events.on('host', () => this.#reviewEligibility());
    state.events.on('hostEntry', () => this.#reviewEligibility());
    state.events.on('agent', (host, event) => this.#agentSaid(host, event));
    this.#reviewEligibility();
  }

  /** Aborts as this orchestrator steps down. */
  get signal(): AbortSignal {
    return this.#closed.signal;
  }

  /** Whether etcd is known to hold this orchestrator's fleet, since it leads there or stands by. */
  get hasJoined(): boolean {
    return this.#election.status.role !== 'stalled';
  }

  /** Tells the others what this one runs, so that each can warn of a difference. */
  flowsStarted(running: Pick<Member, 'flows' | 'interval'>): void {
    Object.assign(this.#self, running);
    this.#runsFlows = true;
    this.#reviewEligibility();
    this.#election.nudge();
  }

  /** Do not call it for the short stop within a deploy. */
  flowsStopped(): void {
    this.#runsFlows = false;
    this.#reviewEligibility();
  }

  /**
   * Whether the other orchestrators call this one with that token, which is good for this run only. Once the fleet is
   * sealed, the token that is published in etcd opens nothing without the key.
   */
  isPeerToken(token: string): boolean {
    const { key, isFleetClear } = this.keyring;
    const given = Buffer.from(token);
    const isGiven = (own: Buffer): boolean => given.length === own.length && timingSafeEqual(given, own);
    if (isFleetClear && isGiven(Buffer.from(this.#self.token))) return true;
    return key !== undefined && isGiven(Buffer.from(key.peerToken(this.#self)));
  }

  /** Call it once the flows run and the API listens. It waits a little for a role, and needs no answer from etcd. */
  async start(place: Pick<Member, 'url' | 'certificate'>): Promise<void> {
    if (this.#isStarted) return;
    this.#isStarted = true;
    Object.assign(this.#self, place);
    await this.#election.start();
    void this.#sealer.run(this.signal);
    const { leadership } = this.modules.state;
    await this.#waitWhile(() => leadership.role === 'stalled' && !this.#election.status.problem, SETTLE_LIMIT_MS);
  }

  /** Throws if an orchestrator at another URL has this name, and keeps renewing its lease. */
  async checkName(): Promise<void> {
    const election = this.#election;
    const isTaken = (): boolean => election.failure instanceof NameTaken && election.failure.url !== this.#self.url;
    await this.#waitWhile(isTaken, 2 * this.settings.leaseSeconds * 1000);
    if (isTaken()) throw election.failure;
  }

  /** Throws if this orchestrator has neither the fleet's key nor a copy of the fleet, since it would deny every name. */
  checkKey(): void {
    const { failure } = this.#election;
    if (failure instanceof KeyMissing && !localOf(this.modules.state.store).hasContent) throw failure;
  }

  /** Hands the lead over, and stands by until `close`, so that the next leader gets its name server's last counts. */
  stepDown(): Promise<void> {
    this.#steppingDown ??= this.#handOver();
    return this.#steppingDown;
  }

  async close(): Promise<void> {
    await this.stepDown();
    await this.#election.close();
    this.client.close();
  }

  async #handOver(): Promise<void> {
    const hasSuccessor = this.#election.epoch !== undefined && this.#election.others.length > 0;
    this.#closed.abort();
    await this.#replica.close();
    this.#election.abstain();
    await this.#waitWhile(() => hasSuccessor && !this.modules.dns.followers.followsLeader, HANDOVER_LIMIT_MS);
  }

  /** A leader whose agents have seen a higher epoch begins a term above it, if that is safe. */
  #agentSaid(host: string, event: AgentEvent): void {
    if (event.type !== 'snapshot' && event.type !== 'heartbeat') return;
    const { epoch = 0, unledMs }: { epoch?: number; unledMs?: number } = event;
    this.#agentEpochs.set(host, { epoch, unledMs });
    const own = this.#election.epoch;
    if (own === undefined || epoch <= own) return;
    const { hosts, instances, catalogue } = this.modules.state;
    const agents = hosts.all().map(({ name }) => ({
      ...(this.#agentEpochs.get(name) ?? { epoch: 0 }),
      runsUnknownService: instances.onHost(name).some(({ service }) => !catalogue.services.has(service)),
    }));
    const abandoned = abandonedEpoch(own, agents, ABANDONED_AFTER_LEASES * this.settings.leaseSeconds * 1000);
    if (abandoned === undefined) return;
    this.#participant.highestEpoch = abandoned;
    this.#election.nudge();
  }

  #reviewEligibility(): void {
    const isolation = this.modules.state.hosts.areAllOutOfReach ? 'it reaches no host' : undefined;
    const reason = this.#runsFlows ? isolation : 'its flows are not running';
    if (reason === this.#self.ineligibleReason) return;
    this.#self.ineligibleReason = reason;
    this.#election.nudge();
  }

  #makeParticipant(): Participant {
    const { keyring } = this;
    const store = (): Store => this.modules.state.store;
    // The epoch is kept in memory too, since a full disk loses what is recorded.
    let highest = 0;
    return {
      self: () => ({ ...this.#self, keyId: keyring.key?.id ?? '' }),
      leaseSeconds: this.settings.leaseSeconds,
      get highestEpoch(): number {
        return Math.max(highest, storedEpoch(store()));
      },
      set highestEpoch(epoch: number) {
        highest = Math.max(highest, epoch);
        raiseEpoch(store(), epoch);
      },
      admit: () => this.#replica.admit(),
      mustLeave: () => keyring.isLockedOut,
      tokenFor(member): string {
        const { key, isFleetClear } = keyring;
        // The leader of a sealed fleet has its key, even if it has yet to publish the key's ID.
        return key && (!isFleetClear || member.keyId === key.id) ? key.peerToken(member) : member.token;
      },
      prepare: (term) => this.#replica.lead(term),
      // The modules read the status as they open, which is before there is a sealer.
      warnings: (others) =>
        [disagreements(this.#self, others), keyring.warning ?? [], this.#sealer?.warning ?? []].flat(),
    };
  }

  async #waitWhile(holds: () => boolean, limitMs: number): Promise<void> {
    const clock = this.#clock;
    const end = clock.monotonic() + limitMs;
    while (holds() && clock.monotonic() < end) await pause(PAUSE_MS, undefined, clock);
  }
}
