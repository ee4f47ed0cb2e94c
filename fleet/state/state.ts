import type { AgentEvent } from '../../lib/model/agent-wire.ts';
import type { StoredTarget } from '../../lib/model/decision.ts';
import { DEFAULT_SITE, type FleetEvent, type ServiceSite } from '../../lib/model/events.ts';
import type { Figures, Host } from '../../lib/model/host.ts';
import { type Instance, isInService } from '../../lib/model/instance.ts';
import { DEFAULT_INTERVAL } from '../../lib/model/interval.ts';
import { type Clock, type Ids, RANDOM_IDS, ScopedClock, SYSTEM_CLOCK } from '../../lib/support/clock.ts';
import type { Catalogue } from './catalogue.ts';
import { ConnectionLog } from './connections.ts';
import type { HostNote, InstanceEntry, ProfileRecord } from './entries.ts';
import { Events } from './events.ts';
import { FailureLog } from './failures.ts';
import { HostImages, HostNotes } from './host-images.ts';
import { HostTable } from './host-table.ts';
import { asServed, InstanceStore } from './instances.ts';
import { type Election, LeaderGuard, NO_ELECTION } from './leader-guard.ts';
import { storedEpoch } from './membership.ts';
import { ProfileStore } from './profiles.ts';
import { QueueHosts } from './queue-hosts.ts';
import { ResponseLog } from './response-log.ts';
import { Retention } from './retention.ts';
import type { Change } from './store/shared-tables.ts';
import { Store } from './store/store.ts';
import { Targets } from './targets.ts';

export interface StateOptions {
  clock?: Clock;
  ids?: Ids;
  /** Without one, this orchestrator is the only one. */
  election?: Election;
}

/** Every fact about the fleet. It decides nothing, and tells of each change through `events`. */
export class State {
  readonly dataDir: string;
  /** A clock whose timers end as the fleet closes. */
  readonly clock: ScopedClock;
  readonly ids: Ids;
  readonly events: Events = new Events();
  readonly store: Store;
  readonly catalogue: Catalogue;
  readonly leadership: LeaderGuard;
  readonly hosts: HostTable;
  readonly instances: InstanceStore;
  readonly targets: Targets;
  readonly failures: FailureLog;
  readonly connections: ConnectionLog;
  readonly queueHosts: QueueHosts;
  readonly profiles: ProfileStore;
  readonly hostNotes: HostNotes;
  readonly hostImages: HostImages = new HostImages();
  readonly retention: Retention;
  readonly responses: ResponseLog = new ResponseLog(this);
  /** By host, the latest that its agent has measured. */
  readonly figures: Map<string, Figures> = new Map();
  /** By service and host, the requests that wait there for an instance, where only one on that host can serve them. */
  readonly backlogs: Map<string, Map<string, number>> = new Map();
  /** By stateful service, the host that it is being moved to. */
  readonly moves: Map<string, string> = new Map();
  /** Functions that give what `status` must now say about one part of the fleet. */
  readonly warnings: (() => string[])[] = [];
  #interval: number = DEFAULT_INTERVAL;

  constructor(dataDir: string, { clock = SYSTEM_CLOCK, ids = RANDOM_IDS, election }: StateOptions = {}) {
    const { events } = this;
    const store = new Store(dataDir, events, clock);
    this.dataDir = dataDir;
    this.clock = new ScopedClock(clock);
    this.ids = ids;
    this.store = store;
    this.catalogue = store.catalogue;
    // An orchestrator that has left etcd keeps an epoch that its agents obey.
    this.leadership = new LeaderGuard(election ?? { ...NO_ELECTION, epoch: storedEpoch(store) }, events, this.clock);
    this.hosts = new HostTable(store.catalogue.hosts, events);
    this.instances = new InstanceStore(store, events, clock);
    this.targets = new Targets(store, events);
    this.queueHosts = new QueueHosts(this);
    this.failures = new FailureLog(store.catalogue, events, clock);
    this.connections = new ConnectionLog((id) => this.instances.get(id));
    this.profiles = new ProfileStore(store.profiles);
    this.hostNotes = new HostNotes(store.hostNotes);
    this.retention = new Retention(store, this.clock);
    this.warnings.push(() => [...store.warnings, ...this.retention.warnings]);

    events.on('host', (name, host) => this.#hostChanged(name, host));
    events.on('instance', (instance, before, after) => this.#instanceChanged(instance, before, after));
    events.on('term', () => this.instances.dropOrdersNotOf(this.leadership.epoch));
    this.instances.dropOrdersNotOf(this.leadership.epoch);
  }

  /** In seconds. */
  get interval(): number {
    return this.#interval;
  }

  set interval(seconds: number) {
    if (seconds === this.#interval) return;
    this.#interval = seconds;
    this.events.emit('interval');
  }

  /** Subscribes to the events for nodes and logs. Returns the function that unsubscribes. */
  subscribe(listener: (event: FleetEvent) => void): () => void {
    this.events.on('announced', listener);
    return () => this.events.off('announced', listener);
  }

  /** The service's instances as its clients find them. */
  served(service: string): Instance[] {
    return asServed(this.instances.ofService(service), (host) => this.hosts.get(host)?.state !== 'unreachable');
  }

  /** Takes in one event of an agent's stream. */
  agentSaid(host: string, event: AgentEvent): void {
    const { instances, store } = this;
    if (event.type === 'snapshot' || event.type === 'heartbeat') this.leadership.agentSaw(host, event.epoch);
    this.events.emit('agent', host, event);
    if (event.type === 'snapshot') {
      this.hostImages.replace(host, event.images ?? []);
      instances.snapshot(host, event.instances, event.isPartial);
    }
    if (event.type === 'instance') instances.report(host, event.instance);
    if (event.type === 'images') this.hostImages.amend(host, event);
    if (event.type === 'connections') this.connections.report(host, event.instances);
    if (event.type === 'connections') this.responses.report(host, event.responses);
    if (event.type === 'figures') {
      const figures = { host: event.host, instances: event.instances };
      this.figures.set(host, figures);
      this.events.announce({ type: 'figures', host, figures });
    }
    if (event.type === 'gone' && instances.get(event.id)?.host === host) {
      const { id, removal } = event;
      if (removal !== undefined) store.record(() => store.history.addRemoval(id, removal));
      instances.forget(id);
    }
  }

  /** Brings the store and memory in line with changes that are in etcd. */
  adopt(all: readonly Change[]): void {
    const changes = [...new Map(all.map((change) => [`${change.kind} ${change.key}`, change])).values()];
    // The store has all of it first, so that no listener meets a host without its SSH key.
    this.store.record(() => this.store.shared.put(changes.filter(({ kind }) => kind !== 'instances')));
    this.store.commit();
    this.catalogue.adopt(changes);
    for (const { kind, key, value } of changes) {
      if (kind === 'targets') this.targets.adopt(key, value as StoredTarget | undefined);
      if (kind === 'profiles') this.profiles.set(key, value as ProfileRecord | undefined, true);
      if (kind === 'host_notes') this.hostNotes.set(key, value as HostNote | undefined, true);
      if (kind === 'instances') this.#adoptInstance(key, value as InstanceEntry | undefined);
    }
  }

  /** Has predictors train afresh, since demand was stored that is older than what they have learned. */
  historyChanged({ service, site }: ServiceSite): void {
    this.events.announce({ type: 'service', service, change: 'seeded', ...(site !== DEFAULT_SITE && { site }) });
  }

  /** The leader's view of an instance is taken only while its own agent cannot be heard from here. */
  #adoptInstance(id: string, entry: InstanceEntry | undefined): void {
    const host = this.hosts.get((entry?.reported ?? this.instances.get(id))?.host ?? '');
    if (host && host.state !== 'up') this.instances.adopt(id, entry);
  }

  #hostChanged(name: string, host: Host | undefined): void {
    if (host?.state === 'up') return;
    this.figures.delete(name);
    this.hostImages.replace(name, []);
    const residents = this.instances.onHost(name);
    this.connections.missed(residents.filter(isInService));
    for (const { id } of residents) this.connections.forget(id);
    // This may begin a term, which must not happen within the host's removal.
    if (!host) queueMicrotask(() => this.leadership.agentSaw(name, undefined));
  }

  #instanceChanged(instance: Instance, before: Instance | undefined, after: Instance | undefined): void {
    const { id, host, service, site, build, runtime } = instance;
    if (!after || after.state === 'failed' || after.state === 'warm') this.connections.forget(id);
    if (!after?.startup || before?.startup) return;
    const deploy = { id, host, service, site, build, runtime, time: this.clock.now(), ...after.startup };
    this.store.record(() => this.store.history.addDeploy(deploy));
    this.events.emit('deploy', deploy, after);
  }
}
