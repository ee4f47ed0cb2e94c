import { EdgetideError, messageOf } from '../../../lib/model/errors.ts';
import type { LeadershipStatus } from '../../../lib/model/leadership.ts';
import type { Moment } from '../../demand/index.ts';
import {
  type Ballot,
  ELECTION,
  EPOCH,
  isOutclassed,
  LEADER,
  MEMBERS,
  type Member,
  readBallot,
  written,
} from './ballot.ts';
import type { EtcdClient, Guard } from './client.ts';
import { isFault } from './errors.ts';

/** One unbroken spell as leader. */
export interface Term {
  epoch: number;
  /** Holds in etcd for this term alone, so a write that is late finds it false. */
  guard: Guard;
  /** Aborts as the term ends. */
  signal: AbortSignal;
}

export interface Candidate {
  /** Asked in each round, so it may change. Its name may not. */
  self(): Member;
  leaseSeconds: number;
  /** The highest epoch that this machine knows of. It is kept on disk, since etcd may lose its own. */
  highestEpoch: number;
  /** Runs each time before it joins the others. It stays out for as long as this throws. */
  admit?(): Promise<void>;
  /** Whether it has to leave the others, and ask to be admitted again. */
  mustLeave?(): boolean;
  /** The token to call that member with, if it is not the one that it publishes. */
  tokenFor?(member: Member): string;
  /** Runs after the key is won and before the epoch is set. If it throws, the key is left to the others. */
  prepare(term: Term): Promise<void>;
  warnings?(others: Member[]): string[];
}

export type Polls = Pick<EtcdClient, 'grant' | 'keepAlive' | 'revoke' | 'range' | 'transact'>;

/** The rest allows for etcd's clock running faster than this one. */
const TRUSTED_SHARE = 0.9;
/** Longer than two orchestrators differ in noticing that a host has gone or come back. */
export const HANDICAP_GRACE_MS = 5000;

const OVERDUE = 'The lease in etcd was not renewed in time. Check etcd’s members, and the network to them.';

export class NameTaken extends EdgetideError {
  readonly url: string;

  constructor({ name, url }: Member) {
    const remedy = 'Give each its own --name. One that was killed keeps its name until its lease has run out.';
    super('conflict', `An orchestrator named ${name} is in etcd already, at ${url}.`, remedy);
    this.url = url;
  }
}

/** One orchestrator's part in the election. It has no timer: its owner calls `round`, one at a time. */
export class Campaign {
  /** Why the last round failed. */
  failure: unknown;
  readonly #polls: Polls;
  readonly #candidate: Candidate;
  readonly #now: () => Moment;
  readonly #onPrepared: () => void;
  #lease: string | undefined;
  /** Until `since` plus `ms` the lease is surely alive, and the ballot is believed. */
  #trust: { since: Moment; ms: number } | undefined;
  #ballot: Ballot | undefined;
  #term: { epoch: number; ended: AbortController; isPrepared: boolean } | undefined;
  /** After `prepare` has failed, the others get a lease's time to stand. */
  #rest: { until: number; cause: unknown } | undefined;
  #abstains = false;
  /** What `admit` last threw. */
  #refusal: unknown;
  #outclassedSince: number | undefined;

  /** `onPrepared` is called when `prepare` has ended, well or badly. */
  constructor(polls: Polls, candidate: Candidate, now: () => Moment, onPrepared: () => void) {
    this.#polls = polls;
    this.#candidate = candidate;
    this.#now = now;
    this.#onPrepared = onPrepared;
  }

  get epoch(): number | undefined {
    return this.#term?.isPrepared && this.#isTrusted() ? this.#term.epoch : undefined;
  }

  /** Only if it is another. */
  get leader(): Member | undefined {
    const name = this.#isTrusted() ? this.#ballot?.leader.claim?.name : undefined;
    const leader = this.others.find((member) => member.name === name);
    return leader && { ...leader, token: this.#candidate.tokenFor?.(leader) ?? leader.token };
  }

  /** As last seen. */
  get others(): Member[] {
    const { name } = this.#candidate.self();
    return (this.#ballot?.members ?? []).map(({ member }) => member).filter((member) => member.name !== name);
  }

  get status(): LeadershipStatus {
    const { epoch, leader } = this;
    const named = ({ name, url }: Member): LeadershipStatus['self'] => ({ name, url });
    const self = named(this.#candidate.self());
    const orchestrators = (this.#ballot?.members ?? []).map(({ member }) => named(member));
    const warnings = this.#candidate.warnings?.(this.others) ?? [];
    const known = { self, orchestrators, ...(warnings.length > 0 && { warnings }) };
    if (epoch !== undefined) return { role: 'leader', ...known, leader: self, epoch };
    if (leader) return { role: 'standby', ...known, leader: named(leader), epoch: this.#ballot?.leader.claim?.epoch };
    // A round that hangs has yet to fail.
    const cause = this.failure ?? this.#rest?.cause ?? (this.#trust && !this.#isTrusted() ? OVERDUE : undefined);
    if (cause === undefined) return { role: 'stalled', ...known };
    // One that is not admitted has still just read who leads.
    const leading =
      cause === this.#refusal && this.others.find(({ name }) => name === this.#ballot?.leader.claim?.name);
    return { role: 'stalled', ...known, ...(leading && { leader: named(leading) }), problem: messageOf(cause) };
  }

  /** Renews the lease, reads the ballot, and stands if nobody leads. */
  async round(signal?: AbortSignal): Promise<void> {
    try {
      if (this.#trust && this.#candidate.mustLeave?.()) await this.resign(signal);
      // From before the request: etcd counts from when it arrives, which is no earlier.
      const since = this.#now();
      const { lease, seconds } = await this.#renew(signal);
      const ballot = readBallot((await this.#polls.range(ELECTION, { signal })).entries);
      this.endLapsedTerm();
      const isOurs = ballot.leader.claim?.lease === lease;
      if (!isOurs || ballot.epoch.highest !== this.#term?.epoch) this.#endTerm();
      this.#ballot = ballot;
      await this.#enrol(ballot, lease, signal).catch((error: unknown) => {
        // A full etcd takes no news, but still renews the lease, and a leader can go on scaling.
        if (!isFault(error, 'full') || !ballot.members.some(({ entry }) => entry.lease === lease)) throw error;
      });
      this.endLapsedTerm();
      this.#trust = { since, ms: seconds * 1000 * TRUSTED_SHARE };
      await this.#stand(ballot, lease, signal);
      this.failure = undefined;
    } catch (error) {
      this.failure = error;
    }
  }

  /** A term does not resume, even if the lease turns out to have lived. */
  endLapsedTerm(): void {
    if (!this.#isTrusted()) this.#endTerm();
  }

  /** For good. The next round gives up the key, and it stays on as a standby. */
  abstain(): void {
    this.#abstains = true;
    this.#endTerm();
  }

  /** Gives up the lease, and with it the lead and the name. No round may be under way. */
  async resign(signal?: AbortSignal): Promise<void> {
    const lease = this.#lease;
    this.#loseLease();
    if (lease) await this.#polls.revoke(lease, { signal });
  }

  /** By both clocks: the wall's can step back, and the steady one stands still while the machine is suspended. */
  #isTrusted(): boolean {
    if (!this.#trust) return false;
    const [{ since, ms }, now] = [this.#trust, this.#now()];
    return now.steady - since.steady < ms && now.wall - since.wall < ms;
  }

  #endTerm(): void {
    const term = this.#term;
    this.#term = undefined;
    term?.ended.abort();
  }

  #loseLease(): void {
    this.#lease = undefined;
    this.#trust = undefined;
    this.#endTerm();
  }

  async #renew(signal?: AbortSignal): Promise<{ lease: string; seconds: number }> {
    if (this.#lease) {
      const seconds = await this.#polls.keepAlive(this.#lease, { signal });
      if (seconds > 0) return { lease: this.#lease, seconds };
      this.#loseLease();
    }
    const { id, seconds } = await this.#polls.grant(this.#candidate.leaseSeconds, { signal });
    this.#lease = id;
    return { lease: id, seconds };
  }

  /** So that the others do not leave the lead to one that will not take it. */
  #self(): Member {
    const self = this.#candidate.self();
    if (this.#abstains) return { ...self, handicap: 'it is stopping' };
    return this.#rest ? { ...self, handicap: 'it failed to take the lead' } : self;
  }

  /** Whether to leave the lead to another that can do more with it. */
  #givesWay(): boolean {
    const { steady } = this.#now();
    const isWorse = this.#ballot !== undefined && isOutclassed(this.#ballot, this.#candidate.self().name);
    this.#outclassedSince = isWorse ? (this.#outclassedSince ?? steady) : undefined;
    return this.#outclassedSince !== undefined && (!this.#term || steady - this.#outclassedSince >= HANDICAP_GRACE_MS);
  }

  async #enrol({ members }: Ballot, lease: string, signal?: AbortSignal): Promise<void> {
    const self = this.#self();
    const [key, value] = [MEMBERS + self.name, written(self)];
    const held = members.find(({ entry }) => entry.key === key);
    if (held && held.entry.lease !== lease) throw new NameTaken(held.member);
    if (held?.entry.value === value) return;
    if (!held) {
      await this.#candidate.admit?.().catch((error: unknown) => {
        this.#refusal = error;
        throw error;
      });
    }
    const { succeeded, entries } = await this.#polls.transact(
      {
        guards: [{ key, modRevision: held?.entry.modRevision ?? 0 }],
        operations: [{ put: key, value, lease }, { getPrefix: ELECTION }],
        otherwise: [{ getPrefix: ELECTION }],
      },
      { signal },
    );
    this.#ballot = readBallot(entries);
    if (!succeeded) await this.#enrol(this.#ballot, lease, signal);
  }

  async #stand({ leader, epoch }: Ballot, lease: string, signal?: AbortSignal): Promise<void> {
    const candidate = this.#candidate;
    if (epoch.highest > candidate.highestEpoch) candidate.highestEpoch = epoch.highest;
    const givesWay = this.#givesWay();
    if (this.#term?.epoch === candidate.highestEpoch && !givesWay) return;
    this.#endTerm();
    const guards = [
      { key: LEADER, modRevision: leader.revision },
      { key: EPOCH, modRevision: epoch.revision },
    ];
    if (leader.claim && leader.claim.lease !== lease) {
      this.#rest = undefined;
      if (candidate.highestEpoch === epoch.highest) return;
      // etcd has gone back in time. The leader sees this, and begins a term above it.
      const operations = [{ put: EPOCH, value: written({ epoch: candidate.highestEpoch }) }];
      await this.#polls.transact({ guards, operations }, { signal });
    } else if (!this.#abstains && !givesWay && this.#now().steady >= (this.#rest?.until ?? -Infinity)) {
      await this.#claim(guards, lease, signal);
    } else if (leader.claim) {
      await this.#polls.transact({ guards, operations: [{ delete: LEADER }] }, { signal });
    }
  }

  async #claim(guards: Guard[], lease: string, signal?: AbortSignal): Promise<void> {
    const epoch = this.#candidate.highestEpoch + 1;
    const value = written({ name: this.#candidate.self().name, epoch, lease });
    const operations = [
      { put: LEADER, value, lease },
      { put: EPOCH, value: written({ epoch }) },
    ];
    if (!(await this.#polls.transact({ guards, operations }, { signal })).succeeded) return;
    this.#candidate.highestEpoch = Math.max(epoch, this.#candidate.highestEpoch);
    // Not awaited: the lease must be renewed meanwhile.
    if (!this.#abstains) void this.#begin(epoch, { key: LEADER, value });
  }

  async #begin(epoch: number, guard: Guard): Promise<void> {
    const term = { epoch, ended: new AbortController(), isPrepared: false };
    this.#term = term;
    try {
      await this.#candidate.prepare({ epoch, guard, signal: term.ended.signal });
      term.isPrepared = true;
      if (this.#term === term) this.#rest = undefined;
    } catch (cause) {
      if (this.#term !== term) return;
      this.#rest = { until: this.#now().steady + this.#candidate.leaseSeconds * 1000, cause };
      this.#endTerm();
    }
    this.#onPrepared();
  }
}
