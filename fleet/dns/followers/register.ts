import { nameServersFor } from '../../../dns-lb/listed-servers.ts';
import { type FollowerStatus, keyOfFollower } from '../../../lib/model/name-servers.ts';
import type { Service } from '../../../lib/model/service.ts';
import type { Store } from '../../state/index.ts';
import { answeringAs } from '../../state/index.ts';
import type { NameServers } from '../name-servers.ts';
import { serviceAtHostname } from '../zone/claims.ts';

/** They share the table of targets, under a key that is no topic. An older version passes over it. */
const KEY = '@name-servers/1';

/** The other name servers as last known: stored, so that a restart still waits for them, and listed in NS records. */
export class Register {
  readonly #store: Store;
  readonly #nameServers: NameServers;
  readonly #onChange: (follower: FollowerStatus) => void;
  #others: FollowerStatus[];
  #listed = '[]';

  constructor(store: Store, nameServers: NameServers, onChange: (follower: FollowerStatus) => void) {
    this.#store = store;
    this.#nameServers = nameServers;
    this.#onChange = onChange;
    this.#others = store.followers.get(KEY) ?? [];
  }

  get others(): FollowerStatus[] {
    return this.#others;
  }

  set(others: FollowerStatus[]): void {
    const former = this.#others;
    this.#others = others;
    this.#list();
    if (JSON.stringify(others) === JSON.stringify(former)) return;
    this.#store.record(() => this.#store.followers.set(KEY, others));
    const states = new Map(former.map((follower) => [keyOfFollower(follower), follower.state]));
    for (const follower of others) if (states.get(keyOfFollower(follower)) !== follower.state) this.#onChange(follower);
  }

  #list(): void {
    const services = (): Service[] => [...this.#store.catalogue.services.values()].map(answeringAs);
    const theirs = this.#others
      .flatMap(({ listeners }) => listeners)
      .filter((listener) => !serviceAtHostname(listener, services));
    const nameServers = theirs.length > 0 ? nameServersFor(this.#nameServers.listed, theirs) : [];
    const listed = JSON.stringify(nameServers);
    if (listed === this.#listed) return;
    this.#listed = listed;
    this.#nameServers.amend({
      serial: this.#nameServers.nextSerial(),
      names: [],
      records: [],
      removed: [],
      nameServers,
    });
  }
}
