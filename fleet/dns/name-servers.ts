import type { ZoneSettings } from '../../dns-lb/follow/wire.ts';
import { NameServer } from '../../dns-lb/name-server.ts';
import { DNS_DEFAULTS, type DnsSettings, nameServerOf } from '../../dns-lb/settings.ts';
import { AmendedTable, type DnsPatch, type DnsTable } from '../../dns-lb/table.ts';
import type { NameServerStatus } from '../../lib/model/api-wire.ts';
import type { Counting } from '../../lib/model/demand.ts';
import { refuseConflict } from '../../lib/model/errors.ts';
import type { DnsListener } from '../../lib/model/name-servers.ts';
import { hostAndPort, withoutInterface } from '../../lib/support/addresses.ts';
import { addTo } from '../../lib/support/counts.ts';
import { SharedResources } from '../../lib/support/shared-resources.ts';

/** A listener on one port. */
export type BoundServer = Omit<NameServer, 'limited'>;
export type Listen = (settings: DnsSettings, table: DnsTable) => Promise<BoundServer>;

interface Listener {
  settings: DnsSettings;
  counting?: Counting;
  bursts?: boolean;
  opening: Promise<BoundServer>;
  close(): Promise<void>;
}

/** What the fleet's own listeners need to know of its followers. */
export interface OtherServers {
  readonly listeners: readonly DnsListener[];
  /** Lookups may be going uncounted. */
  readonly hasUnheard: boolean;
  /** Calls `then` once every live follower answers from the table as it is now: at once, if there is none. */
  whenConfirmed(then: () => void): void;
  patched(patch: DnsPatch): void;
  listenersChanged(): void;
}

const NO_OTHERS: OtherServers = {
  listeners: [],
  hasUnheard: false,
  whenConfirmed: (then) => then(),
  patched: () => undefined,
  listenersChanged: () => undefined,
};

/** The fleet's DNS listeners, which balancer nodes claim and which stay bound through a redeploy. */
export class NameServers {
  /** Called when a lookup begins to wait for an address. It has been counted. */
  onHeld: ((name: string) => void) | undefined;
  /** Called when a listener's thread has died, or cannot be started again. */
  onFault: (problem: string) => void = (problem) => process.emitWarning(problem);
  others: OtherServers = NO_OTHERS;
  readonly #resources = new SharedResources<Listener>();
  readonly #open = new Map<BoundServer, Listener>();
  readonly #table = new AmendedTable();
  /** Set while this is a standby that answers from the leader's table. */
  #leader: { table(): DnsTable } | undefined;
  /** Set while this is a standby, whose lookups are reported to the leader. */
  #onHeldForLeader: ((name: string) => void) | undefined;
  #recent = new Map<string, number>();
  #counts = new Map<string, number>();
  #listenedThroughout = false;
  #serial: number;
  readonly #bind: Listen;

  /** `now` is in Unix milliseconds, and keeps the zone's serial rising across restarts. */
  constructor(now: number, bind: Listen = NameServer.listen) {
    this.#serial = Math.floor(now / 1000);
    this.#bind = bind;
  }

  /** The longest that a resolver may have been told to keep an address. */
  get ttl(): number {
    const ttls = [...this.#open.values()].map(({ settings }) => settings.ttl);
    return Math.max(...(ttls.length > 0 ? ttls : [DNS_DEFAULTS.ttl]), ...this.others.listeners.map(({ ttl }) => ttl));
  }

  /** A service has one demand, so balancers that disagree get the larger count. */
  get counting(): Counting {
    const [first = 'larger', ...others] = [...this.#open.values()].map(({ counting }) => counting);
    return others.every((other) => other === first) ? first : 'larger';
  }

  /** The listeners' zones: nearly always one. */
  get zones(): string[] {
    return [...new Set([...this.#open.values()].map(({ settings }) => settings.zone))];
  }

  /** The listeners as other name servers know them. */
  get listed(): Required<DnsListener>[] {
    return [...this.#open].map(([{ port }, { settings }]) => {
      const address = withoutInterface(settings.address);
      return { zone: settings.zone, hostname: nameServerOf(settings), address, port, ttl: settings.ttl };
    });
  }

  /** The settings that followers need, to answer as these listeners do. */
  get zoneSettings(): ZoneSettings[] {
    const all = [...this.#open.values()].map(({ settings: { address: _, port: __, ...settings } }) => settings);
    return all.filter(({ zone }, at) => all.findIndex((first) => first.zone === zone) === at);
  }

  get bursts(): boolean {
    return [...this.#open.values()].some(({ bursts }) => bursts);
  }

  get listening(): boolean {
    return [...this.#open.keys()].some(({ serving }) => serving);
  }

  status(): NameServerStatus[] {
    const serving = [...this.#open].filter(([server]) => server.serving);
    return serving.map(([{ port }, { settings }]) => {
      return { zone: settings.zone, address: settings.address, port, ttl: settings.ttl };
    });
  }

  /** Resolves to the port once it answers there. */
  async claim(holder: string, settings: DnsSettings, counting: Counting = 'larger', bursts = true): Promise<number> {
    const key = hostAndPort(settings.address, settings.port);
    if (this.#resources.holders(key).some((other) => other !== holder)) {
      const problem = `Another balancer node already listens on ${key}.`;
      refuseConflict(problem, 'Delete one of the two, or give it another port.');
    }
    const listener = this.#resources.take(key, holder, () => this.#listen(settings));
    Object.assign(listener, { settings, counting, bursts });
    try {
      const server = await listener.opening;
      server.configure(listener.settings);
      this.others.listenersChanged();
      return server.port;
    } catch (error) {
      await this.#resources.revoke(listener);
      throw error;
    }
  }

  /** Resolves once every listener that has been claimed answers, or has failed. */
  async opened(): Promise<void> {
    await Promise.allSettled(this.#resources.all().map(({ opening }) => opening));
  }

  release(holder: string): void {
    this.#resources.release(holder);
  }

  sweep(): Promise<void> {
    return this.#resources.sweep();
  }

  /** Gives the changes the next serial. They apply to the very next query, at a cost in proportion to their size. */
  amend(changes: Partial<DnsPatch>): void {
    const patch = { names: [], records: [], removed: [], ...changes, serial: ++this.#serial };
    this.#table.amend(patch);
    if (!this.#leader) for (const server of this.#open.keys()) server.amend(patch);
    this.others.patched(patch);
  }

  /** The fleet's own table. */
  table(): DnsTable {
    return this.#table.whole();
  }

  /** `patches` are the changes to the leader's table since the last call. */
  serveLeaderTable(leader: { table(): DnsTable }, patches: readonly DnsPatch[]): void {
    const isNew = leader !== this.#leader;
    this.#leader = leader;
    for (const server of this.#open.keys()) {
      if (isNew) server.setTable(leader.table());
      else for (const patch of patches) server.amend(patch);
    }
  }

  serveOwnTable(): void {
    if (this.#leader) for (const server of this.#open.keys()) server.setTable(this.table());
    this.#leader = undefined;
  }

  /** While `onHeld` is set, `takeRecent` and `takeCounts` leave the lookups for the standby to drain and report. */
  countForLeader(onHeld: ((name: string) => void) | undefined): void {
    this.#onHeldForLeader = onHeld;
  }

  /** Takes a follower's recent lookups. Its counts for the interval arrive separately. */
  hear(recent: Iterable<[string, number]>, wanted: readonly string[]): void {
    addTo(this.#recent, recent);
    for (const name of wanted) this.onHeld?.(name);
  }

  /** Like `takeCounts`, with a count of its own, for a reader that asks more often. */
  takeRecent(): Map<string, number> {
    return this.#onHeldForLeader ? new Map() : this.drainRecent();
  }

  drainRecent(): Map<string, number> {
    const recent = this.#recent;
    this.#recent = new Map();
    for (const server of this.#open.keys()) addTo(recent, Object.entries(server.takeRecent()));
    return recent;
  }

  /** Returns and resets the lookups by name. Undefined if nothing listened, or a listener was down, for a moment. */
  takeCounts(): Map<string, number> | undefined {
    if (this.#onHeldForLeader) return undefined;
    const { counts, whole } = this.drainCounts();
    return whole ? counts : undefined;
  }

  drainCounts(): { counts: Map<string, number>; whole: boolean } {
    for (const server of this.#open.keys()) this.#collect(server);
    const drained = { counts: this.#counts, whole: this.#listenedThroughout };
    this.#counts = new Map();
    this.#listenedThroughout = this.#open.size > 0;
    return drained;
  }

  close(): Promise<void> {
    return this.#resources.closeAll();
  }

  #listen(settings: DnsSettings): Listener {
    const open = async (): Promise<BoundServer> => {
      // A listener that is closing may hold the same port under another address.
      await this.#resources.sweep((other) => other.settings.port === settings.port);
      const server = await this.#bind(settings, (this.#leader ?? this).table());
      // The table may have changed while the port was being bound.
      server.setTable((this.#leader ?? this).table());
      server.onHeld = (name) => (this.#onHeldForLeader ?? this.onHeld)?.(name);
      server.onFault = (problem) => this.onFault(problem);
      this.#open.set(server, listener);
      return server;
    };
    const close = async (): Promise<void> => {
      const server = await listener.opening.catch(() => undefined);
      if (!server) return;
      this.#collect(server);
      this.#open.delete(server);
      if (this.#open.size === 0) this.#listenedThroughout = false;
      await server.close();
      // Its thread went on answering until now.
      addTo(this.#counts, Object.entries(server.takeCounts()));
      addTo(this.#recent, Object.entries(server.takeRecent()));
    };
    const listener: Listener = { settings, opening: open(), close };
    return listener;
  }

  #collect(server: BoundServer): void {
    addTo(this.#counts, Object.entries(server.takeCounts()));
    if (server.takeInterrupted()) this.#listenedThroughout = false;
  }
}
