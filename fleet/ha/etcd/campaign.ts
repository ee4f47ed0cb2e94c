import { EdgetideError, messageOf } from '../../../lib/model/errors.ts';
import type { LeadershipStatus } from '../../../lib/model/leadership.ts';
import type { Moment } from '../../demand/index.ts';
import type { Etcd } from './client.ts';
import {
  ELECTION,
  type ElectionState,
  EPOCH,
  electionValue,
  hasBetterCandidate,
  LEADER,
  MEMBERS,
  type Member,
  readElection,
} from './election-state.ts';
import { isFault } from './errors.ts';
import type { Guard } from './wire.ts';

/** One orchestrator's unbroken time as leader, in one epoch. */
export interface Term {
  epoch: number;
  /** True in etcd for this term alone, so it fails a write that arrives late. */
  guard: Guard;
  /** Aborts as the term ends. */
  signal: AbortSignal;
}

/** An orchestrator, as its campaign needs it. */
export interface Participant {
  /** Called in each round. Everything but the name may change. */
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

type ElectionClient = Pick<Etcd, 'grant' | 'keepAlive' | 'revoke' | 'range' | 'transact'>;

/** The share of a lease that is relied on. The remainder allows for etcd's clock running faster than this one. */
const TRUSTED_SHARE = 0.9;
/** Longer than two orchestrators differ in noticing that a host has gone or come back. */
export const INELIGIBLE_GRACE_MS = 5000;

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
  readonly #client: ElectionClient;
  readonly #participant: Participant;
  readonly #now: () => Moment;
  readonly #onPrepared: () => void;
  #lease: string | undefined;
  /** Until `since` plus `ms` the lease is surely alive, and the election state is believed. */
  #trust: { since: Moment; ms: number } | undefined;
  #state: ElectionState | undefined;
  #term: { epoch: number; ended: AbortController; isPrepared: boolean } | undefined;
  /** After `prepare` has failed, the others get a lease's time to take the lead. */
  #backOff: { until: number; cause: unknown } | undefined;
  #abstains = false;
  /** What `admit` last threw. */
  #refusal: unknown;
  #ineligibleSince: number | undefined;

  /** `onPrepared` is called when `prepare` has ended, well or badly. */
  constructor(client: ElectionClient, participant: Participant, now: () => Moment, onPrepared: () => void) {
    this.#client = client;
    this.#participant = participant;
    this.#now = now;
    this.#onPrepared = onPrepared;
  }

  get epoch(): number | undefined {
    return this.#term?.isPrepared && this.#isTrusted() ? this.#term.epoch : undefined;
  }

  /** The leader, if that is another orchestrator. */
  get leader(): Member | undefined {
    const name = this.#isTrusted() ? this.#state?.leader.claim?.name : undefined;
    const leader = this.others.find((member) => member.name === name);
    return leader && { ...leader, token: this.#participant.tokenFor?.(leader) ?? leader.token };
  }

  /** The other orchestrators, as last seen. */
  get others(): Member[] {
    const { name } = this.#participant.self();
    return (this.#state?.members ?? []).map(({ member }) => member).filter((member) => member.name !== name);
  }

  get status(): LeadershipStatus {
    const { epoch, leader } = this;
    const named = ({ name, url }: Member): LeadershipStatus['self'] => ({ name, url });
    const self = named(this.#participant.self());
    const orchestrators = (this.#state?.members ?? []).map(({ member }) => named(member));
    const warnings = this.#participant.warnings?.(this.others) ?? [];
    const known = { self, orchestrators, ...(warnings.length > 0 && { warnings }) };
    if (epoch !== undefined) return { role: 'leader', ...known, leader: self, epoch };
    if (leader) return { role: 'standby', ...known, leader: named(leader), epoch: this.#state?.leader.claim?.epoch };
    // A round that hangs has yet to fail.
    const cause = this.failure ?? this.#backOff?.cause ?? (this.#trust && !this.#isTrusted() ? OVERDUE : undefined);
    if (cause === undefined) return { role: 'stalled', ...known };
    // An orchestrator that was refused admission has still read who leads.
    const leading = cause === this.#refusal && this.others.find(({ name }) => name === this.#state?.leader.claim?.name);
    return { role: 'stalled', ...known, ...(leading && { leader: named(leading) }), problem: messageOf(cause) };
  }

  /** Renews the lease, reads the election state, and claims the lead if nobody has it. */
  async round(signal?: AbortSignal): Promise<void> {
    try {
      if (this.#trust && this.#participant.mustLeave?.()) await this.resign(signal);
      // The lease is timed from before the request, since etcd starts it no earlier than that.
      const since = this.#now();
      const { lease, seconds } = await this.#renew(signal);
      const state = readElection((await this.#client.range(ELECTION, { signal })).entries);
      this.endLapsedTerm();
      const isOurs = state.leader.claim?.lease === lease;
      if (!isOurs || state.epoch.highest !== this.#term?.epoch) this.#endTerm();
      this.#state = state;
      await this.#register(state, lease, signal).catch((error: unknown) => {
        // A full etcd refuses an update but still renews the lease, so a leader can go on scaling.
        if (!isFault(error, 'full') || !state.members.some(({ entry }) => entry.lease === lease)) throw error;
      });
      this.endLapsedTerm();
      this.#trust = { since, ms: seconds * 1000 * TRUSTED_SHARE };
      await this.#contend(state, lease, signal);
      this.failure = undefined;
    } catch (error) {
      this.failure = error;
    }
  }

  /** A term does not resume, even if the lease turns out to have lived. */
  endLapsedTerm(): void {
    if (!this.#isTrusted()) this.#endTerm();
  }

  /** Stops contending for good. The next round gives up the leader's key, and this orchestrator stays a standby. */
  abstain(): void {
    this.#abstains = true;
    this.#endTerm();
  }

  /** Gives up the lease, and with it the lead and the name. No round may be under way. */
  async resign(signal?: AbortSignal): Promise<void> {
    const lease = this.#lease;
    this.#loseLease();
    if (lease) await this.#client.revoke(lease, { signal });
  }

  /** Checks both clocks: the wall clock can step back, and the monotonic one stops while the machine is suspended. */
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
      const seconds = await this.#client.keepAlive(this.#lease, { signal });
      if (seconds > 0) return { lease: this.#lease, seconds };
      this.#loseLease();
    }
    const { id, seconds } = await this.#client.grant(this.#participant.leaseSeconds, { signal });
    this.#lease = id;
    return { lease: id, seconds };
  }

  /** Says that it is ineligible while it will not take the lead, so that the others do not leave the lead to it. */
  #self(): Member {
    const self = this.#participant.self();
    if (this.#abstains) return { ...self, ineligibleReason: 'it is stopping' };
    return this.#backOff ? { ...self, ineligibleReason: 'it failed to take the lead' } : self;
  }

  /** Whether to leave the lead to an eligible orchestrator. */
  #givesWay(): boolean {
    const { steady } = this.#now();
    const isWorse = this.#state !== undefined && hasBetterCandidate(this.#state, this.#participant.self().name);
    this.#ineligibleSince = isWorse ? (this.#ineligibleSince ?? steady) : undefined;
    return (
      this.#ineligibleSince !== undefined && (!this.#term || steady - this.#ineligibleSince >= INELIGIBLE_GRACE_MS)
    );
  }

  async #register({ members }: ElectionState, lease: string, signal?: AbortSignal): Promise<void> {
    const self = this.#self();
    const [key, value] = [MEMBERS + self.name, electionValue(self)];
    const held = members.find(({ entry }) => entry.key === key);
    if (held && held.entry.lease !== lease) throw new NameTaken(held.member);
    if (held?.entry.value === value) return;
    if (!held) {
      await this.#participant.admit?.().catch((error: unknown) => {
        this.#refusal = error;
        throw error;
      });
    }
    const { succeeded, entries } = await this.#client.transact(
      {
        guards: [{ key, modRevision: held?.entry.modRevision ?? 0 }],
        operations: [{ put: key, value, lease }, { getPrefix: ELECTION }],
        otherwise: [{ getPrefix: ELECTION }],
      },
      { signal },
    );
    this.#state = readElection(entries);
    if (!succeeded) await this.#register(this.#state, lease, signal);
  }

  async #contend({ leader, epoch }: ElectionState, lease: string, signal?: AbortSignal): Promise<void> {
    const participant = this.#participant;
    if (epoch.highest > participant.highestEpoch) participant.highestEpoch = epoch.highest;
    const givesWay = this.#givesWay();
    if (this.#term?.epoch === participant.highestEpoch && !givesWay) return;
    this.#endTerm();
    const guards = [
      { key: LEADER, modRevision: leader.revision },
      { key: EPOCH, modRevision: epoch.revision },
    ];
    if (leader.claim && leader.claim.lease !== lease) {
      this.#backOff = undefined;
      if (participant.highestEpoch === epoch.highest) return;
      // etcd has gone back in time. The leader sees this, and begins a term above it.
      const operations = [{ put: EPOCH, value: electionValue({ epoch: participant.highestEpoch }) }];
      await this.#client.transact({ guards, operations }, { signal });
    } else if (!this.#abstains && !givesWay && this.#now().steady >= (this.#backOff?.until ?? -Infinity)) {
      await this.#claim(guards, lease, signal);
    } else if (leader.claim) {
      await this.#client.transact({ guards, operations: [{ delete: LEADER }] }, { signal });
    }
  }

  async #claim(guards: Guard[], lease: string, signal?: AbortSignal): Promise<void> {
    const epoch = this.#participant.highestEpoch + 1;
    const value = electionValue({ name: this.#participant.self().name, epoch, lease });
    const operations = [
      { put: LEADER, value, lease },
      { put: EPOCH, value: electionValue({ epoch }) },
    ];
    if (!(await this.#client.transact({ guards, operations }, { signal })).succeeded) return;
    this.#participant.highestEpoch = Math.max(epoch, this.#participant.highestEpoch);
    // Not awaited: the lease must be renewed meanwhile.
    if (!this.#abstains) void this.#begin(epoch, { key: LEADER, value });
  }

  async #begin(epoch: number, guard: Guard): Promise<void> {
    const term = { epoch, ended: new AbortController(), isPrepared: false };
    this.#term = term;
    try {
      await this.#participant.prepare({ epoch, guard, signal: term.ended.signal });
      term.isPrepared = true;
      if (this.#term === term) this.#backOff = undefined;
    } catch (cause) {
      if (this.#term !== term) return;
      this.#backOff = { until: this.#now().steady + this.#participant.leaseSeconds * 1000, cause };
      this.#endTerm();
    }
    this.#onPrepared();
  }
}
