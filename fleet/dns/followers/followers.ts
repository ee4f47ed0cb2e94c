import { onlyStandby } from '../../../dns-lb/follow/sources.ts';
import {
  FEED_FORMAT,
  type LookupsReport,
  POLL_MS,
  type SyncAnswer,
  type SyncRequest,
} from '../../../dns-lb/follow/wire.ts';
import type { DnsPatch } from '../../../dns-lb/table.ts';
import { EdgetideError } from '../../../lib/model/errors.ts';
import {
  type DnsListener,
  type Follower,
  type FollowerStatus,
  keyOfFollower,
  MOST_NAME_SERVERS,
  type NameServerList,
  SILENT_AFTER_MS,
} from '../../../lib/model/name-servers.ts';
import { onceATurn } from '../../../lib/support/clock.ts';
import type { State } from '../../state/index.ts';
import { storedEpoch } from '../../state/index.ts';
import type { NameServers, OtherServers } from '../name-servers.ts';
import { attentionClock } from './attention.ts';
import { Feed } from './feed.ts';
import { Register } from './register.ts';
import { type FollowerCounts, Roster } from './roster.ts';
import { StandbyOutpost } from './standby-outpost.ts';
import { Waiters } from './waiters.ts';

/** For one that is heard, but keeps an earlier table. */
const CONFIRM_LIMIT_MS = 2 * SILENT_AFTER_MS;
const LONGEST_ROUND_WAIT_MS = 1000;

/** The fleet's other name servers. It feeds them while it leads or is stalled, and is one of them while another leads. */
export class Followers implements OtherServers {
  readonly #state: State;
  readonly #nameServers: NameServers;
  readonly #register: Register;
  readonly #outpost: StandbyOutpost;
  readonly #now: () => number;
  readonly #waiters = new Waiters();
  readonly #lookSoon = onceATurn(() => this.#waiters.look());

  readonly #unsubscribe: () => void;
  #feed = new Feed();
  /** Empty while it follows. */
  #roster: Roster;
  /** As JSON, so that any change shows. */
  #leader: string | undefined;
  #endRound: (() => void) | undefined;
  #isCertain = false;
  #isClosed = false;

  constructor(state: State, nameServers: NameServers) {
    const { store, leadership, events, clock } = state;
    this.#state = state;
    this.#nameServers = nameServers;
    this.#now = attentionClock(1.5 * POLL_MS, () => clock.monotonic());
    this.#register = new Register(store, nameServers, (follower) =>
      events.announce({ type: 'name-server', ...follower }),
    );
    clock.every(POLL_MS, () => this.#review());
    this.#roster = new Roster(this.#lastKnown(), this.#now());
    this.#outpost = new StandbyOutpost(
      nameServers,
      () => this.#self(),
      (others) => {
        if (!this.#isClosed) this.#register.set(others.slice(0, MOST_NAME_SERVERS));
      },
    );
    nameServers.others = this;
    this.#unsubscribe = leadership.subscribe(() => this.#leadershipChanged());
    this.#leadershipChanged();
  }

  /** Only those of the fleet's own zones, since instances' lookups are sent to them. */
  get listeners(): DnsListener[] {
    const live = this.#register.others.flatMap(({ state, listeners }) => (state === 'live' ? listeners : []));
    return live.filter(({ zone }) => this.#nameServers.zones.includes(zone));
  }

  get hasUnheard(): boolean {
    return this.#roster.hasUnheard(this.#now());
  }

  /** Whether the fleet's own listeners follow another's table. */
  get followsLeader(): boolean {
    return this.#outpost.isInStep;
  }

  status(): FollowerStatus[] {
    return this.#leader ? this.#register.others : this.#roster.list(this.#now());
  }

  list(): NameServerList {
    const { epoch, leader } = this.#state.leadership;
    const role = epoch === undefined ? (leader ? 'standby' : 'stalled') : 'leader';
    const lastEpoch = role === 'stalled' ? storedEpoch(this.#state.store) : undefined;
    return { role, epoch, lastEpoch, followers: this.status() };
  }

  /** Answers once there is news, or after a second. */
  async sync(request: SyncRequest): Promise<SyncAnswer> {
    this.#checkFeeds();
    const { have, goodbye } = request;
    this.#roster.hear(request, this.#feed.id, this.#now());
    this.#review();
    this.#waiters.look();
    const hasNews = (): boolean =>
      have?.feed !== this.#feed.id || have.position !== this.#feed.position || have.round !== this.#roster.round;
    if (!goodbye) await new Promise<void>((done) => this.#waiters.when(hasNews, POLL_MS, done));
    this.#checkFeeds();
    return this.#answer(request);
  }

  report(report: LookupsReport): void {
    if (!this.#roster.knows(report, report.run)) {
      throw new EdgetideError('conflict', `The name server ${report.name} does not follow here.`, 'Let it sync first.');
    }
    this.#nameServers.hear(report.recent, report.wanted);
  }

  forget(name: string): void {
    this.#roster.forget(name, this.#now());
    this.#review();
  }

  whenConfirmed(then: () => void): void {
    const { position } = this.#feed;
    this.#waiters.when(() => this.#roster.hasConfirmed(position, this.#now()), CONFIRM_LIMIT_MS, then);
  }

  patched(patch: DnsPatch): void {
    const isRead = this.#roster.hasLive(this.#now());
    this.#feed.add(patch, isRead);
    if (isRead) this.#lookSoon();
  }

  listenersChanged(): void {
    this.#review();
  }

  /** Asks for the counts of the interval that has just ended. With no live one, `then` is called at once. */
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
    this.#waiters.look();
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
    return this.#outpost.close();
  }

  #self(): Follower {
    const { leadership } = this.#state;
    return {
      name: leadership.status?.self.name ?? 'orchestrator',
      kind: 'orchestrator',
      listeners: this.#nameServers.listed,
    };
  }

  /** A store that was restored from another orchestrator's backup may list this one. */
  #lastKnown(): FollowerStatus[] {
    const own = keyOfFollower(this.#self());
    return this.#register.others.filter((other) => keyOfFollower(other) !== own);
  }

  #checkFeeds(): void {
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
      // One that is stalled may have missed changes to the catalogue.
      tentative: leadership.epoch === undefined || !this.#knowsWhatRuns(),
      zones: this.#nameServers.zoneSettings,
      others: [{ ...this.#self(), state: 'live' }, ...others],
      table: patches ? undefined : this.#nameServers.table(),
      patches: patches ?? [],
    };
  }

  /** Not while its hosts are yet to be heard, nor on an empty data directory. */
  #knowsWhatRuns(): boolean {
    const { store, hosts } = this.#state;
    this.#isCertain ||= store.catalogue.services.size > 0 && store.catalogue.hosts.size > 0 && hosts.settled;
    return this.#isCertain;
  }

  #review(): void {
    if (this.#isClosed) return;
    this.#register.set(this.status());
    this.#knowsWhatRuns();
  }

  #leadershipChanged(): void {
    const { leader } = this.#state.leadership;
    const next = leader && JSON.stringify(leader);
    if (next === this.#leader) return;
    this.#leader = next;
    this.#feed = new Feed();
    this.#roster = new Roster(leader ? [] : this.#lastKnown(), this.#now());
    this.#outpost.follow(leader);
    this.#waiters.look();
  }
}
