import { onlyStandby } from '../../../dns-lb/follow/leader-finder.ts';
import {
  FEED_FORMAT,
  type LookupsReport,
  POLL_MS,
  type SyncAnswer,
  type SyncRequest,
} from '../../../dns-lb/follow/wire.ts';
import { type DnsPatch, nameServersFor } from '../../../dns-lb/table.ts';
import { EdgetideError, refuseConflict } from '../../../lib/model/errors.ts';
import {
  type DnsListener,
  type Follower,
  type FollowerStatus,
  keyOfFollower,
  MOST_NAME_SERVERS,
  type NameServerList,
  SILENT_AFTER_MS,
} from '../../../lib/model/name-servers.ts';
import type { Service } from '../../../lib/model/service.ts';
import { onceATurn } from '../../../lib/support/clock.ts';
import { answeringAs, type State, storedEpoch } from '../../state/index.ts';
import type { NameServers, OtherServers } from '../name-servers.ts';
import { serviceAtHostname } from '../zone/claims.ts';
import { Feed, Waiters } from './feed.ts';
import { attentionClock, type FollowerCounts, Roster } from './roster.ts';
import { StandbyDns } from './standby.ts';

/** Limits the wait for a follower that is live, but keeps an earlier table. */
const CONFIRM_LIMIT_MS = 2 * SILENT_AFTER_MS;
const LONGEST_ROUND_WAIT_MS = 1000;
const KEY = 'followers';

/**
 * The fleet's followers: the name servers in other processes, which answer from the leader's table. This orchestrator
 * feeds them while it leads or is stalled, and is a follower itself while it is a standby.
 */
export class Followers implements OtherServers {
  readonly #state: State;
  readonly #nameServers: NameServers;

  readonly #standby: StandbyDns;
  readonly #now: () => number;
  readonly #waiters: Waiters;
  readonly #checkSoon: () => void;
  readonly #unsubscribe: () => void;
  /** The followers as last known. They are stored, so that a restart still waits for them. */
  #known: FollowerStatus[];
  /** The NS records that were last published, as JSON. */
  #published = '[]';
  #feed: Feed;
  /** Empty while this orchestrator is a standby. */
  #roster: Roster;
  /** The leader, if it is another orchestrator. As JSON, so that any change shows. */
  #leader: string | undefined;
  #endRound: (() => void) | undefined;
  #isCertain = false;
  #isClosed = false;

  constructor(state: State, nameServers: NameServers) {
    const { store, leadership, clock, ids } = state;
    this.#state = state;
    this.#nameServers = nameServers;
    this.#now = attentionClock(1.5 * POLL_MS, () => clock.monotonic());
    this.#waiters = new Waiters(clock);
    this.#checkSoon = onceATurn(() => this.#waiters.check(), clock);
    this.#known = store.followers.get(KEY) ?? [];
    this.#feed = new Feed(ids.uuid());
    clock.every(POLL_MS, () => this.#review());
    this.#roster = new Roster(this.#lastKnown(), this.#now());
    this.#standby = new StandbyDns(
      state,
      nameServers,
      () => this.#self(),
      (others) => this.#setKnown(others.slice(0, MOST_NAME_SERVERS)),
    );
    nameServers.others = this;
    this.#unsubscribe = leadership.subscribe(() => this.#leadershipChanged());
    this.#leadershipChanged();
  }

  /** The live followers' listeners. Only those of the fleet's own zones, since instances' lookups are sent to them. */
  get listeners(): DnsListener[] {
    const live = this.#known.flatMap(({ state, listeners }) => (state === 'live' ? listeners : []));
    return live.filter(({ zone }) => this.#nameServers.zones.includes(zone));
  }

  get hasUnheard(): boolean {
    return this.#roster.hasUnheard(this.#now());
  }

  /** Whether the fleet's own listeners follow another's table. */
  get followsLeader(): boolean {
    return this.#standby.isInStep;
  }

  status(): FollowerStatus[] {
    return this.#leader ? this.#known : this.#roster.list(this.#now());
  }

  list(): NameServerList {
    const { epoch, leader } = this.#state.leadership;
    const role = epoch === undefined ? (leader ? 'standby' : 'stalled') : 'leader';
    const lastEpoch = role === 'stalled' ? storedEpoch(this.#state.store) : undefined;
    return { role, epoch, lastEpoch, followers: this.status() };
  }

  /** Answers a follower's long poll once there is a change, or after a second. */
  async sync(request: SyncRequest): Promise<SyncAnswer> {
    this.#requireFeeding();
    const { have, goodbye } = request;
    this.#roster.hear(request, this.#feed.id, this.#now());
    this.#review();
    this.#waiters.check();
    const hasNews = (): boolean =>
      have?.feed !== this.#feed.id || have.position !== this.#feed.position || have.round !== this.#roster.round;
    if (!goodbye) await new Promise<void>((done) => this.#waiters.when(hasNews, POLL_MS, done));
    this.#requireFeeding();
    return this.#answer(request);
  }

  report(report: LookupsReport): void {
    if (!this.#roster.knows(report, report.run)) {
      refuseConflict(`The name server ${report.name} does not follow here.`, 'Let it sync first.');
    }
    this.#nameServers.hear(report.recent, report.wanted);
  }

  forget(name: string): void {
    this.#roster.forget(name, this.#now());
    this.#review();
  }

  whenConfirmed(then: () => void): void {
    const { position } = this.#feed;
    const isConfirmed = (): boolean => this.#isClosed || this.#roster.hasConfirmed(position, this.#now());
    this.#waiters.when(isConfirmed, CONFIRM_LIMIT_MS, then);
  }

  patched(patch: DnsPatch): void {
    const isRead = this.#roster.hasLive(this.#now());
    this.#feed.add(patch, isRead);
    if (isRead) this.#checkSoon();
  }

  listenersChanged(): void {
    this.#review();
  }

  /** Collects the followers' counts for the interval that has just ended. With none live, `then` is called at once. */
  collect(interval: number, then: (counts: FollowerCounts) => void): void {
    this.#endRound?.();
    const roster = this.#roster;
    const end = (): void => {
      if (this.#endRound !== end) return;
      this.#endRound = undefined;
      then(roster.takeCounts(this.#now()));
    };
    this.#endRound = end;
    roster.endRound();
    this.#waiters.check();
    this.#waiters.when(() => roster.hasAllTallies(this.#now()), Math.min(interval * 250, LONGEST_ROUND_WAIT_MS), end);
  }

  /** Ends the feed. Listeners answer until `close`. */
  stop(): void {
    this.#isClosed = true;
    this.#endRound = undefined;
    this.#unsubscribe();
    this.#waiters.endAll();
  }

  /** Closes the fleet's own listeners, and gives a leader their last counts. */
  close(): Promise<void> {
    return this.#standby.close();
  }

  #self(): Follower {
    const name = this.#state.leadership.status?.self.name ?? 'orchestrator';
    return { name, kind: 'orchestrator', listeners: this.#nameServers.listed };
  }

  /** A store that was restored from another orchestrator's backup may list this one. */
  #lastKnown(): FollowerStatus[] {
    const own = keyOfFollower(this.#self());
    return this.#known.filter((other) => keyOfFollower(other) !== own);
  }

  #requireFeeding(): void {
    if (this.#leader) throw onlyStandby(this.#state.leadership.status?.self.url ?? 'this address');
    if (this.#isClosed || this.#nameServers.zones.length === 0) {
      const remedy = 'Unless it is starting or stopping, deploy a flow with a DNS balancer node.';
      throw new EdgetideError('unavailable', 'The orchestrator serves no zone.', remedy);
    }
  }

  #answer(request: SyncRequest): SyncAnswer {
    const { leadership } = this.#state;
    const { id, position } = this.#feed;
    const patches = request.have?.feed === id ? this.#feed.since(request.have.position) : undefined;
    const others = this.status().filter((other) => keyOfFollower(other) !== keyOfFollower(request));
    return {
      format: FEED_FORMAT,
      epoch: leadership.epoch,
      feed: id,
      position,
      round: this.#roster.round,
      // A stalled orchestrator may have missed changes to the catalogue.
      tentative: leadership.epoch === undefined || !this.#knowsWhatRuns(),
      zones: this.#nameServers.zoneSettings,
      others: [{ ...this.#self(), state: 'live' }, ...others],
      table: patches ? undefined : this.#nameServers.table(),
      patches: patches ?? [],
    };
  }

  /** False until every host has been heard from, and on an empty data directory. */
  #knowsWhatRuns(): boolean {
    const { store, hosts } = this.#state;
    this.#isCertain ||= store.catalogue.services.size > 0 && store.catalogue.hosts.size > 0 && hosts.settled;
    return this.#isCertain;
  }

  #review(): void {
    this.#setKnown(this.status());
    this.#knowsWhatRuns();
  }

  #setKnown(followers: FollowerStatus[]): void {
    if (this.#isClosed) return;
    const { store, events } = this.#state;
    const former = this.#known;
    this.#known = followers;
    this.#publishNsRecords();
    if (JSON.stringify(followers) === JSON.stringify(former)) return;
    store.record(() => store.followers.set(KEY, followers));
    const states = new Map(former.map((follower) => [keyOfFollower(follower), follower.state]));
    for (const follower of followers) {
      if (states.get(keyOfFollower(follower)) !== follower.state) events.announce({ type: 'name-server', ...follower });
    }
  }

  #publishNsRecords(): void {
    const services = (): Service[] => [...this.#state.catalogue.services.values()].map(answeringAs);
    const theirs = this.#known.flatMap(({ listeners }) =>
      listeners.filter((each) => !serviceAtHostname(each, services)),
    );
    const nameServers = theirs.length > 0 ? nameServersFor(this.#nameServers.listed, theirs) : [];
    const json = JSON.stringify(nameServers);
    if (json === this.#published) return;
    this.#published = json;
    this.#nameServers.amend({ nameServers });
  }

  #leadershipChanged(): void {
    const { leader } = this.#state.leadership;
    const next = leader && JSON.stringify(leader);
    if (next === this.#leader) return;
    this.#leader = next;
    this.#feed = new Feed(this.#state.ids.uuid());
    this.#roster = new Roster(leader ? [] : this.#lastKnown(), this.#now());
    this.#standby.follow(leader);
    this.#waiters.check();
  }
}
