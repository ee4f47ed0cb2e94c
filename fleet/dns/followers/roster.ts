import { POLL_MS, type SyncRequest } from '../../../dns-lb/follow/wire.ts';
import { EdgetideError, refuseConflict } from '../../../lib/model/errors.ts';
import {
  type Follower,
  type FollowerStatus,
  keyOfFollower,
  MOST_NAME_SERVERS,
  SILENT_AFTER_MS,
} from '../../../lib/model/name-servers.ts';
import { quote } from '../../../lib/model/validate.ts';
import { addTo } from '../../../lib/support/counts.ts';

/** After this long, a silent follower is taken for dead, and its clients are taken to use the other name servers. */
export const MISSED_FOR_MS = 300_000;
// A name is reserved for its process this long, since one that still runs is heard again by then.
const NAME_HELD_MS = 2 * POLL_MS;

type Counts = Map<string, number>;

interface Member {
  follower: Follower;
  /** Identifies its process. Undefined until this orchestrator has heard from it. */
  run?: string;
  heardAt: number;
  isStopped: boolean;
  /** The position in the feed that it answers from. */
  confirmed: number;
  isWithheld?: boolean;
  /**
   * Its usual lookups: the recent peak, which halves with each whole interval. Undefined if another leader had them.
   */
  usual: Counts | undefined;
  /** Its counts for the round that is being collected. */
  tally?: { counts: Counts; whole: boolean };
  /** It reported the last round in time, so its next counts cover exactly one interval. */
  metLastRound: boolean;
  missingSince?: number;
}

/** What the other name servers add to one interval. */
/** What one name server did not report of an interval. */
export interface MissingShare {
  server: string;
  /** Lookups by name and clients' site, going by its earlier intervals. Undefined if none of those is known. */
  lookups: ReadonlyMap<string, number> | undefined;
}

export interface FollowerCounts {
  lookups: Counts;
  missing: MissingShare[];
}

/**
 * This orchestrator's followers: which are live, what each has confirmed, and whose counts lack. Times are monotonic.
 */
export class Roster {
  readonly #members = new Map<string, Member>();
  /** The last counts of followers that have said goodbye. */
  #finalCounts: Counts = new Map();
  #round = 0;
  #isCollecting = false;

  /** Followers that were live when last known get the usual time to be heard. */
  constructor(known: readonly FollowerStatus[], now: number) {
    for (const { state, missed: _, withheld: __, ...follower } of known) {
      const isLive = state === 'live';
      this.#members.set(keyOfFollower(follower), {
        follower,
        heardAt: isLive ? now : -Infinity,
        isStopped: state === 'stopped',
        confirmed: -1,
        usual: isLive ? undefined : new Map(),
        metLastRound: false,
      });
    }
  }

  get round(): number {
    return this.#round;
  }

  /** Records a follower's request. `feed` is the ID of this orchestrator's feed. */
  hear(request: SyncRequest, feed: string, now: number): void {
    const { name, kind, listeners, run, have, tally, goodbye } = request;
    const member = this.#admit({ name, kind, listeners }, run, now);
    // A request can be overtaken by its sender's goodbye.
    if (member.isStopped && member.run === run) return;
    const isOfFeed = have?.feed === feed;
    Object.assign(member, { run, heardAt: now, isStopped: goodbye !== undefined, isWithheld: request.withheld });
    // A follower that has just started says where it listens only once it has a table.
    if (listeners.length > 0) member.follower = { name, kind, listeners };
    member.confirmed = isOfFeed && !request.withheld ? have.position : -1;
    if (isOfFeed && tally?.round === this.#round && this.#isCollecting) {
      member.tally = { counts: new Map(tally.counts), whole: tally.whole };
    }
    if (!goodbye) return;
    // It failed to start, so it was never a follower.
    if (member.follower.listeners.length === 0) this.#members.delete(keyOfFollower(request));
    if (isOfFeed) addTo(this.#finalCounts, goodbye);
    Object.assign(member, { usual: new Map(), missingSince: undefined });
  }

  knows(follower: Pick<Follower, 'kind' | 'name'>, run: string): boolean {
    return this.#members.get(keyOfFollower(follower))?.run === run;
  }

  hasLive(now: number): boolean {
    return this.#live(now).length > 0;
  }

  hasConfirmed(position: number, now: number): boolean {
    return this.#live(now).every(({ confirmed }) => confirmed >= position);
  }

  /** Ends an interval, which asks each follower for its counts. */
  endRound(): void {
    this.#round += 1;
    this.#isCollecting = true;
  }

  hasAllTallies(now: number): boolean {
    return this.#live(now).every(({ tally }) => tally);
  }

  /** Returns the round's counts, and what is missing from them. A tally that comes later is ignored. */
  takeCounts(now: number): FollowerCounts {
    const counts: FollowerCounts = { lookups: this.#finalCounts, missing: [] };
    this.#finalCounts = new Map();
    this.#isCollecting = false;
    for (const member of this.#members.values()) {
      const { tally, metLastRound, usual } = member;
      Object.assign(member, { tally: undefined, metLastRound: tally !== undefined });
      if (tally) addTo(counts.lookups, tally.counts);
      if (member.isStopped) continue;
      if (tally?.whole && metLastRound) {
        Object.assign(member, { usual: larger(tally.counts, halved(usual)), missingSince: undefined });
        continue;
      }
      member.missingSince ??= now;
      if (tally && usual) member.usual = larger(tally.counts, usual);
      if (!isMissed(member, now)) continue;
      counts.missing.push({ server: member.follower.name, lookups: usual && beyond(usual, tally?.counts) });
    }
    return counts;
  }

  /** Whether a silent follower may still be answering lookups. */
  hasUnheard(now: number): boolean {
    return [...this.#members.values()].some((member) => stateOf(member, now) === 'silent' && isMissed(member, now));
  }

  list(now: number): FollowerStatus[] {
    const members = [...this.#members].sort(([a], [b]) => a.localeCompare(b));
    return members.map(([, member]) => {
      const state = stateOf(member, now);
      const missed = state === 'silent' && isMissed(member, now);
      const withheld = state === 'live' && member.isWithheld;
      return { ...member.follower, state, ...(missed && { missed }), ...(withheld && { withheld }) };
    });
  }

  forget(name: string, now: number): void {
    const named = [...this.#members].filter(([, { follower }]) => follower.name === name);
    const gone = named.filter(([, member]) => stateOf(member, now) !== 'live');
    if (named.length === 0) {
      const remedy = 'List them with `edgetide status`.';
      throw new EdgetideError('not-found', `There is no name server ${quote(name)}.`, remedy);
    }
    if (gone.length === 0) {
      refuseConflict(`The name server ${name} is live, and would join again.`, 'Stop it first.');
    }
    for (const [key] of gone) this.#members.delete(key);
  }

  #live(now: number): Member[] {
    return [...this.#members.values()].filter((member) => stateOf(member, now) === 'live');
  }

  #admit(follower: Follower, run: string, now: number): Member {
    const key = keyOfFollower(follower);
    const known = this.#members.get(key);
    if (known?.run && known.run !== run && !known.isStopped && now - known.heardAt < NAME_HELD_MS) {
      const remedy = 'Give each its own --name. After a crash this passes by itself.';
      refuseConflict(`Another name server is called ${follower.name}.`, remedy);
    }
    if (known) return known;
    if (this.#members.size >= MOST_NAME_SERVERS) {
      const remedy = 'Remove one that is gone with `edgetide dns forget NAME`.';
      refuseConflict(`The fleet has ${MOST_NAME_SERVERS} extra name servers, the most.`, remedy);
    }
    const member = { follower, heardAt: now, isStopped: false, confirmed: -1, usual: new Map(), metLastRound: false };
    this.#members.set(key, member);
    return member;
  }
}

function stateOf({ isStopped, heardAt }: Member, now: number): FollowerStatus['state'] {
  if (isStopped) return 'stopped';
  return now - heardAt < SILENT_AFTER_MS ? 'live' : 'silent';
}

function isMissed({ usual, run, missingSince }: Member, now: number): boolean {
  const isLeftOver = run === undefined && usual !== undefined;
  return !isLeftOver && now - (missingSince ?? now) < MISSED_FOR_MS;
}

function halved(usual: Counts | undefined): Counts {
  return new Map([...(usual ?? [])].flatMap(([name, count]) => (count > 1 ? [[name, Math.floor(count / 2)]] : [])));
}

function larger(a: Counts, b: Counts): Counts {
  return new Map([...b, ...[...a].filter(([name, count]) => count > (b.get(name) ?? 0))]);
}

function beyond(usual: Counts, counted: Counts | undefined): Counts {
  return new Map([...usual].map(([name, count]) => [name, Math.max(0, count - (counted?.get(name) ?? 0))]));
}

/**
 * A monotonic clock that stands still while this process is blocked, as by a flow: it hears no follower then, and they
 * must not count as silent for that. It must be read more often than every `longestStepMs`.
 */
export function attentionClock(longestStepMs: number, read: () => number): () => number {
  let [readAt, elapsed] = [read(), 0];
  return () => {
    const now = read();
    elapsed += Math.min(now - readAt, longestStepMs);
    readAt = now;
    return elapsed;
  };
}
