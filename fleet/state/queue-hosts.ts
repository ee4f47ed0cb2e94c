import { isDeepStrictEqual } from 'node:util';
import { type Instance, type InstanceSpec, isActive, isInService } from '../../lib/model/instance.ts';
import { portObstacle, whyNotOn } from '../../lib/optimizer/host-room.ts';
import { type Clock, onceATurn } from '../../lib/support/clock.ts';
import { setOrDelete } from '../../lib/support/counts.ts';
import type { Catalogue } from './catalogue.ts';
import type { Events } from './events.ts';
import type { HostTable } from './host-table.ts';
import type { InstanceStore } from './instances.ts';
import type { LeaderGuard } from './leader-guard.ts';
import { specOn, specsOf } from './specs.ts';
import type { Store } from './store/store.ts';
import type { Targets } from './targets.ts';

interface Facts {
  clock: Clock;
  events: Events;
  leadership: LeaderGuard;
  store: Store;
  catalogue: Catalogue;
  hosts: HostTable;
  instances: InstanceStore;
  targets: Targets;
}

/** Among the settings that orchestrators share, since the next leader may never have seen the service run. */
const STORED_AS = 'queue-hosts/1/';
const NONE: readonly string[] = [];

/**
 * Returns the hosts that should make a service's clients wait whenever they have no instance for them. A host must not
 * while another serves, since a client that it refuses tries that one.
 */
export function nextQueueHosts(previous: readonly string[], instances: readonly Instance[]): string[] {
  const hostsOf = (some: readonly Instance[]): string[] => [...new Set(some.map(({ host }) => host))];
  const serving = hostsOf(instances.filter(isInService));
  // Clients may have the address of any host that served last, and are given that of any that is starting.
  if (serving.length === 0) return [...new Set([...previous, ...hostsOf(instances)])];
  const coming = hostsOf(instances.filter((each) => isActive(each) && previous.includes(each.host)));
  return serving.length === 1
    ? [...new Set([...serving, ...coming])]
    : coming.filter((host) => !serving.includes(host));
}

/** Which forwarded hosts queue each service's clients while it sleeps, restarts or has crashed, and where some wait. */
export class QueueHosts {
  readonly #state: Facts;
  readonly #byService = new Map<string, readonly string[]>();
  readonly #byHost = new Map<string, Set<string>>();
  /** As `#byHost`, but only the services that have no instance to serve them. */
  readonly #vacant = new Map<string, Set<string>>();
  /** By host, the services that have clients waiting there. */
  readonly #waiting = new Map<string, readonly string[]>();
  readonly #forwardedHosts = new Set<string>();
  /** The services to look at again, each with whether to store its hosts even if they stay the same. */
  readonly #due = new Map<string, boolean>();
  readonly #settleSoon: () => void;

  constructor(state: Facts) {
    const { events, catalogue, instances, leadership, clock } = state;
    this.#state = state;
    this.#settleSoon = onceATurn(() => this.#settle(), clock);
    this.#load();
    events.on('term', () => {
      if (!leadership.leads) return;
      this.#load();
      for (const name of catalogue.services.keys()) this.#markDue(name, true);
    });
    events.on('service', ({ name }) => this.#markDue(name, true));
    events.on('target', (service) => this.#markDue(service));
    events.on('instance', ({ service, host }, before, after) => {
      if (before?.state !== after?.state || before?.standby !== after?.standby) this.#markDue(service);
      // The instance may have taken the port of a service that sleeps there.
      if (!before) for (const other of this.#byHost.get(host) ?? []) this.#markDue(other);
    });
    events.on('host', (name, host) => {
      if (host?.state !== 'up') this.#waiting.delete(name);
      for (const service of this.#byHost.get(name) ?? []) this.#markDue(service);
      if (host?.info?.advertise === undefined) return void this.#forwardedHosts.delete(name);
      this.#forwardedHosts.add(name);
      for (const { service } of instances.onHost(name)) this.#markDue(service);
    });
    events.on('agent', (host, event) => {
      if (event.type === 'snapshot') this.#waiting.delete(host);
      if (event.type !== 'waiting') return;
      this.#waiting.set(host, event.services);
      for (const service of event.services) if (this.of(service).includes(host)) events.emit('waiting', service, host);
    });
  }

  of(service: string): readonly string[] {
    this.#settle();
    return this.#byService.get(service) ?? NONE;
  }

  /** The services whose clients the host queues. */
  at(host: string): string[] {
    this.#settle();
    return [...(this.#byHost.get(host) ?? [])].sort();
  }

  /** How many services will start on the host when their clients come. They count as its load, so that they spread. */
  sleepersAt(host: string): number {
    this.#settle();
    return this.#vacant.get(host)?.size ?? 0;
  }

  /** The hosts at which the service's clients are waiting now. */
  waitingAt(service: string): string[] {
    return this.of(service).filter((host) => this.#waiting.get(host)?.includes(service));
  }

  /** What the host would run for the service. */
  specAt(service: string, host: string): InstanceSpec | undefined {
    const entry = this.#state.catalogue.services.get(service);
    return entry && specOn(this.#state.hosts.get(host), specsOf(entry));
  }

  #load(): void {
    const { catalogue, store } = this.#state;
    for (const name of catalogue.services.keys()) {
      const stored = store.settings.get(STORED_AS + name) as string[] | undefined;
      if (stored) this.#index(name, stored, true);
    }
  }

  #markDue(service: string, mustStore = false): void {
    if (this.#forwardedHosts.size === 0 && !this.#byService.has(service)) return;
    if (!this.#due.get(service)) this.#due.set(service, mustStore);
    this.#settleSoon();
  }

  /** Changes that arrive together share one update, which comes before the next read or with the end of the turn. */
  #settle(): void {
    if (this.#due.size === 0) return;
    const due = [...this.#due];
    this.#due.clear();
    for (const [service, mustStore] of due) this.#update(service, mustStore);
  }

  #canQueue(service: string, name: string): boolean {
    const { hosts, instances } = this.#state;
    const [host, spec] = [hosts.get(name), this.specAt(service, name)];
    if (!host || !spec || host.draining || host.leaving || spec.health === 'ping') return false;
    // A host that has not been heard since a restart stays as it was.
    if (!host.info) return this.of(service).includes(name);
    if (host.info.advertise === undefined || whyNotOn(host, host.info, spec)) return false;
    const present = instances.onHost(name).filter(({ state }) => state !== 'failed');
    return portObstacle(present, spec) === undefined;
  }

  #update(name: string, mustStore: boolean): void {
    const { catalogue, instances, targets, store, leadership, events } = this.#state;
    const service = catalogue.services.get(name)?.service;
    const previous = this.of(name);
    // Nothing would start for a client of a service that is held at zero.
    const wanted =
      service && targets.hold(service)?.count !== 0 ? nextQueueHosts(previous, instances.ofService(name)) : [];
    const hosts = wanted.filter((host) => this.#canQueue(name, host)).sort();
    const isNew = !isDeepStrictEqual(hosts, previous);
    this.#index(name, hosts, !instances.ofService(name).some(isActive));
    if (!isNew && !mustStore) return;
    // Only a sleeping service has no instance to show where its clients go.
    const stored = hosts.length > 0 && service?.replicas.min === 0 ? hosts : undefined;
    if (leadership.leads && (hosts.length > 0 || previous.length > 0))
      store.record(() => store.settings.put(STORED_AS + name, stored));
    if (isNew) events.emit('queueHosts', name, [...new Set([...previous, ...hosts])]);
  }

  #index(service: string, hosts: readonly string[], isVacant: boolean): void {
    for (const index of [this.#byHost, this.#vacant]) {
      for (const host of this.#byService.get(service) ?? NONE) index.get(host)?.delete(service);
      if (index === this.#vacant && !isVacant) continue;
      for (const host of hosts) index.set(host, (index.get(host) ?? new Set<string>()).add(service));
    }
    setOrDelete(this.#byService, service, hosts.length > 0 ? hosts : undefined);
  }
}
