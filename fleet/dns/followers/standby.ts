import { Following, type SecondaryDns, type TableUpdate } from '../../../dns-lb/follow/following.ts';
import { Client } from '../../../lib/client/client.ts';
import { messageOf } from '../../../lib/model/errors.ts';
import { type Follower, type FollowerStatus, SILENT_AFTER_MS } from '../../../lib/model/name-servers.ts';
import type { Clock } from '../../../lib/support/clock.ts';
import type { Peer, State } from '../../state/index.ts';
import type { NameServers } from '../name-servers.ts';

type OnOthers = (others: FollowerStatus[]) => void;

/** A standby's own listeners, as followers of the leader. */
export class StandbyDns implements SecondaryDns {
  readonly run: string;
  readonly describe: () => Follower;
  readonly #clock: Clock;
  readonly #nameServers: NameServers;
  readonly #onOthers: OnOthers;
  #following: Following | undefined;
  #heardAt = 0;
  #hasGivenUp = false;

  constructor(state: State, nameServers: NameServers, describe: () => Follower, onOthers: OnOthers) {
    this.run = state.ids.uuid();
    this.#clock = state.clock;
    this.describe = describe;
    this.#nameServers = nameServers;
    this.#onOthers = onOthers;
  }

  get isInStep(): boolean {
    return this.#following?.isInStep === true;
  }

  /** With no leader, the listeners go back to the fleet's own table. */
  follow(leader: Peer | undefined): void {
    void this.#following?.close();
    this.#following = undefined;
    this.#nameServers.serveOwnTable();
    this.#nameServers.countForLeader(leader && ((name): void => this.#following?.held(name)));
    if (!leader) return;
    [this.#heardAt, this.#hasGivenUp] = [this.#clock.monotonic(), false];
    const trust = { certificate: leader.certificate, plainHttp: process.env.EDGETIDE_PLAIN_HTTP === '1' };
    try {
      const client = new Client(leader.url, leader.token, trust);
      this.#following = new Following([client], this, { epoch: 0, table: this.#nameServers.table() }, this.#clock);
    } catch (error) {
      this.#fallBack(error);
    }
  }

  /** Closes the listeners too. */
  close(): Promise<void> {
    const stopAnswering = (): Promise<void> => this.#nameServers.close();
    return this.#following?.close(stopAnswering) ?? stopAnswering();
  }

  apply({ patches, others, withheld }: TableUpdate): void {
    [this.#heardAt, this.#hasGivenUp] = [this.#clock.monotonic(), false];
    this.#onOthers(others);
    if (!withheld && this.#following) this.#nameServers.serveLeaderTable(this.#following, patches);
  }

  takeCounts(): ReturnType<SecondaryDns['takeCounts']> {
    return this.#nameServers.drainCounts();
  }

  takeRecent(): Map<string, number> {
    return this.#nameServers.drainRecent();
  }

  /** Falls back to the standby's own table, which is live too, and so better than one that has stopped coming. */
  followFailed([error]: unknown[]): void {
    if (this.#hasGivenUp || this.#clock.monotonic() - this.#heardAt < SILENT_AFTER_MS) return;
    this.#fallBack(error);
  }

  #fallBack(error: unknown): void {
    this.#hasGivenUp = true;
    this.#nameServers.serveOwnTable();
    const problem = 'This name server cannot follow the leader, so its lookups go uncounted.';
    this.#nameServers.onFault(`${problem} ${messageOf(error)}`);
  }
}
