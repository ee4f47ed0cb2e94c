import { randomUUID } from 'node:crypto';
import { Following, type News, type Outpost } from '../../../dns-lb/follow/following.ts';
import { Client } from '../../../lib/client/client.ts';
import { messageOf } from '../../../lib/model/errors.ts';
import { type Follower, type FollowerStatus, SILENT_AFTER_MS } from '../../../lib/model/name-servers.ts';
import type { Peer } from '../../state/index.ts';
import type { NameServers } from '../name-servers.ts';

/** A standby's own listeners, as followers of the leader. */
export class StandbyOutpost implements Outpost {
  readonly run: string = randomUUID();
  readonly describe: () => Follower;
  readonly #nameServers: NameServers;
  readonly #onOthers: (others: FollowerStatus[]) => void;
  #following: Following | undefined;
  #isServed = false;
  #heardAt = 0;
  #hasComplained = false;

  constructor(nameServers: NameServers, describe: () => Follower, onOthers: (others: FollowerStatus[]) => void) {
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
    this.#serveOwn();
    this.#nameServers.divert(leader && ((name): void => this.#following?.held(name)));
    if (!leader) return;
    [this.#heardAt, this.#hasComplained] = [performance.now(), false];
    const trust = { certificate: leader.certificate, plainHttp: process.env.EDGETIDE_PLAIN_HTTP === '1' };
    try {
      const client = new Client(leader.url, leader.token, trust);
      this.#following = new Following([client], this, { epoch: 0, table: this.#nameServers.table() });
    } catch (error) {
      this.#complain(error);
    }
  }

  /** Closes the listeners too. */
  close(): Promise<void> {
    const stopAnswering = (): Promise<void> => this.#nameServers.close();
    return this.#following?.close(stopAnswering) ?? stopAnswering();
  }

  apply({ patches, others, withheld }: News): void {
    [this.#heardAt, this.#hasComplained] = [performance.now(), false];
    this.#onOthers(others);
    if (withheld || !this.#following) return;
    if (this.#isServed) for (const patch of patches) this.#nameServers.amendBorrowed(patch);
    else this.#nameServers.borrow(this.#following.table());
    this.#isServed = true;
  }

  takeCounts(): ReturnType<Outpost['takeCounts']> {
    return this.#nameServers.drainCounts();
  }

  takeRecent(): Map<string, number> {
    return this.#nameServers.drainRecent();
  }

  /** Its own table is live too, and so better than one that has stopped coming. */
  troubled([error]: unknown[]): void {
    if (this.#hasComplained || performance.now() - this.#heardAt < SILENT_AFTER_MS) return;
    this.#complain(error);
  }

  #complain(error: unknown): void {
    this.#hasComplained = true;
    this.#serveOwn();
    this.#nameServers.onFault(
      `This name server cannot follow the leader, so its lookups go uncounted. ${messageOf(error)}`,
    );
  }

  #serveOwn(): void {
    if (this.#isServed) this.#nameServers.borrow(undefined);
    this.#isServed = false;
  }
}
