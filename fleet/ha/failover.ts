import { timingSafeEqual } from 'node:crypto';
import { messageOf } from '../../lib/model/errors.ts';
import type { Clock, Ids } from '../../lib/support/clock.ts';
import { pause, RANDOM_IDS, SYSTEM_CLOCK } from '../../lib/support/clock.ts';
import type { Dns } from '../dns/index.ts';
import type { Leadership, State, Store } from '../state/index.ts';
import { localOf, raiseEpoch, storedEpoch } from '../state/index.ts';
import type { Member } from './etcd/ballot.ts';
import { type Candidate, NameTaken } from './etcd/campaign.ts';
import type { Etcd } from './etcd/client.ts';
import { EtcdClient } from './etcd/client.ts';
import { Election } from './etcd/election.ts';
import { KeyMissing, Keyring } from './replica/keyring.ts';
import { Replica } from './replica/replica.ts';
import type { Allegiance } from './rivals.ts';
import { abandonedEpoch, disagreements } from './rivals.ts';
import { Sealer } from './sealer.ts';
import type { FailoverSettings } from './settings.ts';

const ABANDONED_AFTER_LEASES = 3;
const SETTLE_LIMIT_MS = 5000;
const HANDOVER_LIMIT_MS = 3000;
const PAUSE_MS = 25;
const REVIEW_KEY_MS = 500;

/** What a simulation replaces. */
interface FailoverOptions {
  clock?: Clock;
  ids?: Ids;
  etcd?: Etcd;
}

/** A fleet that is kept in etcd, with its election and its replica. It takes no part in the election until `start`. */
export class Failover<Modules extends { state: State; dns: Dns } = { state: State; dns: Dns }> {
  readonly modules: Modules;
  readonly client: Etcd;
  readonly settings: FailoverSettings;
  readonly keyring: Keyring;
  readonly #clock: Clock;
  readonly #election: Election;
  readonly #replica: Replica;
  readonly #self: Member;
  readonly #candidate: Candidate;
  readonly #allegiances = new Map<string, Omit<Allegiance, 'runsStrangers'>>();
  readonly #closed = new AbortController();
  /** Set from `start`. */
  #sealer: Sealer | undefined;
  #isStarted = false;
  #runsFlows = false;
  #steppingDown: Promise<void> | undefined;

  /** `open` makes the modules, which follow the election that it is given. */
  constructor(
    dataDir: string,
    settings: FailoverSettings,
    open: (election: Leadership) => Modules,
    { clock = SYSTEM_CLOCK, ids = RANDOM_IDS, etcd = new EtcdClient(settings.etcd) }: FailoverOptions = {},
  ) {
    this.#clock = clock;
    this.settings = settings;
    this.client = etcd;
    this.keyring = new Keyring(dataDir);
    this.#self = {
      name: settings.name,
      url: '',
      token: `edgetide_${Buffer.from(ids.hex(32), 'hex').toString('base64url')}`,
    };
    this.#candidate = this.#makeCandidate();
    this.#election = new Election(this.client, this.#candidate, clock);
    this.modules = open(this.#election);
    const { state } = this.modules;
    this.#replica = new Replica(state, this.client, this.keyring, settings.compacts);
    state.warnings.push(() => this.#replica.warnings);
    state.events.on('host', () => this.#reviewHandicap());
    state.events.on('hostEntry', () => this.#reviewHandicap());
    state.events.on(
      'agent',
      (host, event) => (event.type === 'snapshot' || event.type === 'heartbeat') && this.#agentSaid(host, event),
    );
    this.#reviewHandicap();
  }

  /** Aborts as it steps down. */
  get signal(): AbortSignal {
    return this.#closed.signal;
  }

  /** Whether etcd is known to hold its own fleet, as it leads there or stands by. */
  get hasJoined(): boolean {
    return this.#election.status.role !== 'stalled';
  }

  /** Tells the others what this one runs, so that each can warn of a difference. */
  flowsStarted(running: Pick<Member, 'flows' | 'interval'>): void {
    Object.assign(this.#self, running);
    this.#runsFlows = true;
    this.#reviewHandicap();
    this.#election.nudge();
  }

  /** Not for the moment that a deploy takes. */
  flowsStopped(): void {
    this.#runsFlows = false;
    this.#reviewHandicap();
  }

  /**
   * Whether it is what the other orchestrators call this one with, which is good for this run only. Once the fleet is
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
    void this.#keepSealed();
    const { leadership } = this.modules.state;
    await this.#waitWhile(() => leadership.role === 'stalled' && !this.#election.status.problem, SETTLE_LIMIT_MS);
  }

  /** Throws if an orchestrator at another URL has this name, and shows by keeping its lease that it lives. */
  async checkName(): Promise<void> {
    const isTaken = (): boolean => {
      const { failure } = this.#election;
      return failure instanceof NameTaken && failure.url !== this.#self.url;
    };
    await this.#waitWhile(isTaken, 2 * this.settings.leaseSeconds * 1000);
    if (isTaken()) throw this.#election.failure;
  }

  /** Throws if it lacks the fleet's key and has no copy of the fleet either, since it would deny every name. */
  checkKey(): void {
    const { failure } = this.#election;
    if (failure instanceof KeyMissing && !localOf(this.modules.state.store).hasContent) throw failure;
  }

  /** A leader that agents outrank begins a term above theirs, if that is safe. */
  #agentSaid(host: string, { epoch = 0, unledMs }: { epoch?: number; unledMs?: number }): void {
    this.#allegiances.set(host, { epoch, unledMs });
    const own = this.#election.epoch;
    if (own === undefined || epoch <= own) return;
    const { hosts, instances, store } = this.modules.state;
    const agents = hosts.all().map(({ name }) => ({
      epoch: 0,
      ...this.#allegiances.get(name),
      runsStrangers: instances.onHost(name).some(({ service }) => !store.catalogue.services.has(service)),
    }));
    const abandoned = abandonedEpoch(own, agents, ABANDONED_AFTER_LEASES * this.settings.leaseSeconds * 1000);
    if (abandoned === undefined) return;
    this.#candidate.highestEpoch = abandoned;
    this.#election.nudge();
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
    const election = this.#election;
    const hasHeir = election.epoch !== undefined && election.others.length > 0;
    this.#closed.abort();
    await this.#replica.close();
    election.abstain();
    await this.#waitWhile(() => hasHeir && !this.modules.dns.followers.followsLeader, HANDOVER_LIMIT_MS);
  }

  /** Takes up a key that is given while it runs, and seals a fleet that is still in the clear. */
  async #keepSealed(): Promise<void> {
    const election = this.#election;
    const sealer = new Sealer({ keyring: this.keyring, replica: this.#replica, store: this.modules.state.store });
    this.#sealer = sealer;
    let lastFault: string | undefined;
    let published: string | undefined;
    while (!this.signal.aborted) {
      try {
        this.keyring.reload();
        const leads = election.epoch !== undefined;
        if (this.hasJoined) await sealer.review(this.#self.name, election.others, leads, this.#clock.monotonic());
        lastFault = undefined;
      } catch (error) {
        const fault = `The fleet in etcd could not be sealed. ${messageOf(error)}`;
        if (fault !== lastFault && !this.signal.aborted) this.modules.state.events.fault(fault);
        lastFault = fault;
      }
      if (published !== this.keyring.key?.id) election.nudge();
      published = this.keyring.key?.id;
      await pause(REVIEW_KEY_MS, this.signal, this.#clock);
    }
  }

  /** A member that has yet to publish the key of a sealed fleet has it all the same, or it could not lead. */
  #tokenFor(member: Member): string {
    const { key, isFleetClear } = this.keyring;
    return key && (!isFleetClear || member.keyId === key.id) ? key.peerToken(member) : member.token;
  }

  #reviewHandicap(): void {
    const isolation = this.modules.state.hosts.areAllOutOfReach ? 'it reaches no host' : undefined;
    const handicap = this.#runsFlows ? isolation : 'its flows are not running';
    if (handicap === this.#self.handicap) return;
    this.#self.handicap = handicap;
    this.#election.nudge();
  }

  #makeCandidate(): Candidate {
    const store = (): Store => this.modules.state.store;
    // In memory too, since a full disk loses what is recorded.
    let highest = 0;
    return {
      self: () => ({ ...this.#self, keyId: this.keyring.key?.id ?? '' }),
      leaseSeconds: this.settings.leaseSeconds,
      get highestEpoch(): number {
        return Math.max(highest, storedEpoch(store()));
      },
      set highestEpoch(epoch: number) {
        highest = Math.max(highest, epoch);
        raiseEpoch(store(), epoch);
      },
      admit: () => this.#replica.admit(),
      mustLeave: () => this.keyring.isLockedOut,
      tokenFor: (member) => this.#tokenFor(member),
      prepare: (term) => this.#replica.lead(term),
      warnings: (others) =>
        [...disagreements(this.#self, others), this.keyring.warning ?? [], this.#sealer?.warning ?? []].flat(),
    };
  }

  async #waitWhile(holds: () => boolean, limitMs: number): Promise<void> {
    const end = this.#clock.monotonic() + limitMs;
    while (holds() && this.#clock.monotonic() < end) await pause(PAUSE_MS, undefined, this.#clock);
  }
}
