import { EdgetideError } from '../../lib/model/errors.ts';
import type { LeadershipStatus } from '../../lib/model/leadership.ts';
import type { Clock } from '../../lib/support/clock.ts';
import type { Events } from './events.ts';

/** How one orchestrator calls another's API. */
export interface Peer {
  name: string;
  url: string;
  token: string;
  /** In PEM, if it serves HTTPS with a certificate of its own. */
  certificate?: string;
}

/** Who has been elected. The fleet asks its `LeaderGuard` instead, which also heeds the agents. */
export interface Election {
  /** Set only while it leads. Each read checks the lease against the clock, so it is unset straight after a freeze. */
  readonly epoch: number | undefined;
  /** Set only while another is known to lead. */
  readonly leader: Peer | undefined;
  /** Undefined without etcd. */
  readonly status: LeadershipStatus | undefined;
  /** The listener is called after any of the above has changed. Returns the function that unsubscribes. */
  subscribe(listener: () => void): () => void;
}

export const NO_ELECTION: Election = { epoch: 0, leader: undefined, status: undefined, subscribe: () => () => {} };

// No event marks the end of a lease, so the guard polls for it.
const REVIEW_MS = 200;
const ELECTING = 'Scaling has stopped while a leader is elected, which takes a few seconds.';

/** Says whether this orchestrator may change the fleet: it has won the election, and no agent has seen a later one. */
export class LeaderGuard {
  readonly election: Election;
  readonly #events: Events;
  readonly #listeners = new Set<() => void>();
  /** By host, the highest epoch that its agent has seen. */
  readonly #seen = new Map<string, number>();

  readonly #unsubscribe: () => void;
  #highestSeen = 0;
  /** The epoch of the term that was last announced. */
  #term: number | undefined;
  #hasLapsed = false;
  /** Without etcd, the epoch that it has risen to since it started. */
  #risenTo: number | undefined;
  /** Why it does not lead in this epoch, though the election allows it. */
  #aside: { epoch: number | undefined; problem: string } | undefined;

  constructor(election: Election, events: Events, clock: Clock) {
    this.#events = events;
    this.election = election;
    this.#term = election.epoch;
    this.#unsubscribe = election.subscribe(() => this.#review(true));
    if (election.status) clock.every(REVIEW_MS, () => this.#review(false));
  }

  /** After the lease lapses, this returns undefined until a new term starts. */
  get epoch(): number | undefined {
    this.#hasLapsed ||= this.#term !== undefined && this.#allowed() !== this.#term;
    return this.#hasLapsed ? undefined : this.#term;
  }

  get leads(): boolean {
    return this.epoch !== undefined;
  }

  get leader(): Peer | undefined {
    return this.election.leader;
  }

  /** The epoch that it would lead in, if no agent had seen a higher one. */
  get electedEpoch(): number | undefined {
    return this.#risenTo ?? this.election.epoch;
  }

  /** It won the election, but an agent has seen a later one, or may obey another orchestrator. */
  get isOutranked(): boolean {
    return (this.electedEpoch ?? Infinity) < this.#highestSeen || this.#standsAside;
  }

  get role(): LeadershipStatus['role'] {
    if (this.leads) return 'leader';
    return this.leader ? 'standby' : 'stalled';
  }

  /** Why scaling has stopped, with its remedy. */
  get problem(): string | undefined {
    if (this.role !== 'stalled') return undefined;
    if (this.#standsAside) return this.#aside?.problem;
    const cause = this.election.status?.problem;
    if (cause && this.election.status?.leader) return `This orchestrator cannot take over. ${cause}`;
    if (!this.isOutranked) return cause ? `Scaling has stopped. ${cause}` : ELECTING;
    const [host] = [...this.#seen].find(([, seen]) => seen === this.#highestSeen) ?? [];
    return (
      `Scaling has stopped: the agent on ${host} obeys a leader of epoch ${this.#highestSeen}, and this orchestrator’s is ${this.electedEpoch}. ` +
      `If that leader is gone, add the host again with --force. If the host is now another fleet’s, run \`edgetide host rm ${host} --force\`.`
    );
  }

  get status(): LeadershipStatus | undefined {
    const { status } = this.election;
    return status && { ...status, role: this.role, problem: this.problem };
  }

  /** Returns the epoch, or throws why nothing can be changed from here. */
  require(): number {
    const { epoch } = this;
    if (epoch === undefined) throw this.refusal();
    return epoch;
  }

  refusal(): EdgetideError {
    const { leader } = this;
    if (!leader) return new EdgetideError('unavailable', 'That needs a leader.', this.problem ?? ELECTING);
    return new EdgetideError('unavailable', 'This orchestrator is a standby.', `Ask ${leader.name}, at ${leader.url}.`);
  }

  /** Notes the highest epoch that the host's agent has seen, or undefined for a host that is gone. */
  agentSaw(host: string, epoch: number | undefined): void {
    if (this.#seen.get(host) === epoch) return;
    if (epoch === undefined) this.#seen.delete(host);
    else this.#seen.set(host, epoch);
    const before = this.#highestSeen;
    this.#highestSeen = Math.max(0, ...this.#seen.values());
    if (this.#highestSeen !== before) this.#review(true);
  }

  /** Ends the term, since another orchestrator has the agents or may have them. `problem` says so, with the remedy. */
  standAside(problem: string): void {
    this.#aside = { epoch: this.electedEpoch, problem };
    this.#review(true);
  }

  /** Undoes `standAside`. An orchestrator without etcd names the higher epoch that it has stored. */
  resume(epoch?: number): void {
    this.#risenTo = epoch ?? this.#risenTo;
    this.#aside = undefined;
    this.#review(true);
  }

  subscribe(listener: () => void): () => void {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  }

  close(): void {
    this.#unsubscribe();
    this.#listeners.clear();
  }

  get #standsAside(): boolean {
    return this.#aside !== undefined && this.#aside.epoch === this.electedEpoch;
  }

  #allowed(): number | undefined {
    const epoch = this.electedEpoch;
    return epoch !== undefined && epoch >= this.#highestSeen && !this.#standsAside ? epoch : undefined;
  }

  #review(isNews: boolean): void {
    const next = this.#allowed();
    const isNewTerm = this.#hasLapsed || next !== this.#term;
    if (isNewTerm) {
      this.#term = next;
      this.#hasLapsed = false;
      this.#events.emit('term');
    }
    if (isNewTerm || isNews) for (const listener of [...this.#listeners]) listener();
  }
}
