import { POLL_MS, type SyncRequest } from '../../../dns-lb/follow/wire.ts';
import { EdgetideError } from '../../../lib/model/errors.ts';
import {
  type Follower,
  type FollowerStatus,
  keyOfFollower,
  MOST_NAME_SERVERS,
  SILENT_AFTER_MS,
} from '../../../lib/model/name-servers.ts';
import { quote } from '../../../lib/model/validate.ts';
import { addTo } from '../../../lib/support/counts.ts';

/** After this long a silent name server is taken for dead, and its clients for gone to the others. */
export const MISSED_FOR_MS = 300_000;
// A process that still runs is heard again within this time.
const NAME_HELD_MS = 2 * POLL_MS;

type Counts = Map<string, number>;

interface Member {
  follower: Follower;
  /** Undefined until it has been heard by this orchestrator. */
  run?: string;
  heardAt: number;
  isStopped: boolean;
  /** The position in the feed that it answers from. */
  confirmed: number;
  isWithheld?: boolean;
  /** Its lookups in recent intervals, which fade by half with each whole one. Undefined if another process had them. */
  share: Counts | undefined;
  /** For the round that is being closed. */
  tally?: { counts: Counts; whole: boolean };
  /** It made its last cut in time, so what it counts next is of this interval alone. */
  isInStep: boolean;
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

/** The name servers that follow this orchestrator: who is live, who has what, and whose counts lack. Times are monotonic. */
export class Roster {
  readonly #members = new Map<string, Member>();
  /** From those that have said goodbye. */
  #parting: Counts = new Map();
  #round = 0;
  #isClosing = false;

  /** Those that were live when last known get the usual time to be heard. */
  constructor(known: readonly FollowerStatus[], now: number) {
    for (const { state, missed: _, withheld: __, ...follower } of known) {
      const isLive = state === 'live';
      this.#members.set(keyOfFollower(follower), {
        follower,
        heardAt: isLive ? now : -Infinity,
        isStopped: state === 'stopped',
        confirmed: -1,
        share: isLive ? undefined : new Map(),
        isInStep: false,
      });
    }
  }

  get round(): number {
    return this.#round;
  }

  /** `feed` is this orchestrator's. */
  hear(request: SyncRequest, feed: string, now: number): void {
    const { name, kind, listeners, run, have, tally, goodbye } = request;
    const member = this.#admit({ name, kind, listeners }, run, now);
    // A request can be overtaken by its sender's goodbye.
    if (member.isStopped && member.run === run) return;
    const isOfFeed = have?.feed === feed;
    Object.assign(member, { run, heardAt: now, isStopped: goodbye !== undefined, isWithheld: request.withheld });
    // One that has just started says where it listens once it has a table.
    if (listeners.length > 0) member.follower = { name, kind, listeners };
    member.confirmed = isOfFeed && !request.withheld ? have.position : -1;
    if (isOfFeed && tally?.round === this.#round && this.#isClosing) {
      member.tally = { counts: new Map(tally.counts), whole: tally.whole };
    }
    if (!goodbye) return;
    // It could not start, and so was never one of them.
    if (member.follower.listeners.length === 0) this.#members.delete(keyOfFollower(request));
    if (isOfFeed) addTo(this.#parting, goodbye);
    Object.assign(member, { share: new Map(), missingSince: undefined });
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

  /** An interval has ended, and each is to send its counts. */
  endRound(): void {
    this.#round += 1;
    this.#isClosing = true;
  }

  hasAllTallies(now: number): boolean {
    return this.#live(now).every(({ tally }) => tally);
  }

  /** A tally that comes after this is too late. */
  takeCounts(now: number): FollowerCounts {
    const counts: FollowerCounts = { lookups: this.#parting, missing: [] };
    this.#parting = new Map();
    this.#isClosing = false;
    for (const member of this.#members.values()) {
      const { tally, isInStep, share } = member;
      Object.assign(member, { tally: undefined, isInStep: tally !== undefined });
      if (tally) addTo(counts.lookups, tally.counts);
      if (member.isStopped) continue;
      if (tally?.whole && isInStep) {
        Object.assign(member, { share: larger(tally.counts, halved(share)), missingSince: undefined });
        continue;
      }
      member.missingSince ??= now;
      if (tally && share) member.share = larger(tally.counts, share);
      if (!isMissed(member, now)) continue;
      counts.missing.push({ server: member.follower.name, lookups: share && beyond(share, tally?.counts) });
    }
    return counts;
  }

  /** Whether one that is out of touch may be answering lookups. */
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
      throw new EdgetideError(
        'not-found',
        `There is no name server ${quote(name)}.`,
        'List them with `edgetide status`.',
      );
    }
    if (gone.length === 0) {
      throw new EdgetideError('conflict', `The name server ${name} is live, and would join again.`, 'Stop it first.');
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
      throw new EdgetideError('conflict', `Another name server is called ${follower.name}.`, remedy);
    }
    if (known) return known;
    if (this.#members.size >= MOST_NAME_SERVERS) {
      const remedy = 'Remove one that is gone with `edgetide dns forget NAME`.';
      throw new EdgetideError('conflict', `The fleet has ${MOST_NAME_SERVERS} extra name servers, the most.`, remedy);
    }
    const member = { follower, heardAt: now, isStopped: false, confirmed: -1, share: new Map(), isInStep: false };
    this.#members.set(key, member);
    return member;
  }
}

function stateOf({ isStopped, heardAt }: Member, now: number): FollowerStatus['state'] {
  if (isStopped) return 'stopped';
  return now - heardAt < SILENT_AFTER_MS ? 'live' : 'silent';
}

function isMissed({ share, run, missingSince }: Member, now: number): boolean {
  const isLeftOver = run === undefined && share !== undefined;
  return !isLeftOver && now - (missingSince ?? now) < MISSED_FOR_MS;
}

function halved(share: Counts | undefined): Counts {
  return new Map([...(share ?? [])].flatMap(([name, count]) => (count > 1 ? [[name, Math.floor(count / 2)]] : [])));
}

function larger(a: Counts, b: Counts): Counts {
  return new Map([...b, ...[...a].filter(([name, count]) => count > (b.get(name) ?? 0))]);
}

function beyond(share: Counts, counted: Counts | undefined): Counts {
  return new Map([...share].map(([name, count]) => [name, Math.max(0, count - (counted?.get(name) ?? 0))]));
}
