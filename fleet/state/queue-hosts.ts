import { isDeepStrictEqual } from 'node:util';
import { type Instance, type InstanceSpec, isActive, isInService } from '../../lib/model/instance.ts';
import { portObstacle, whyNotOn } from '../../lib/optimizer/host-room.ts';
import { setOrDelete } from '../../lib/support/counts.ts';
import type { Catalogue } from './catalogue.ts';
import type { Events } from './events.ts';
import type { HostTable } from './host-table.ts';
import type { InstanceStore } from './instances.ts';
import { specOn, specsOf } from './specs.ts';
import type { Store } from './store/store.ts';
import type { Targets } from './targets.ts';

interface Facts {
  events: Events;
  store: Store;
  catalogue: Catalogue;
  hosts: HostTable;
  instances: InstanceStore;
  targets: Targets;
}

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

  constructor(state: Facts) {
    const { events, catalogue, store, instances } = state;
    this.#state = state;
    for (const name of catalogue.services.keys()) {
      this.#index(name, (store.replica.get(STORED_AS + name) as string[] | undefined) ?? NONE, true);
    }
    events.on('service', ({ name }) => this.#update(name, true));
    events.on('target', (service) => this.#update(service));
    events.on('instance', ({ service, host }, before, after) => {
      if (before?.state !== after?.state || before?.standby !== after?.standby) this.#update(service);
      // The instance may have taken the port of a service that sleeps there.
      if (!before) for (const other of this.at(host)) this.#update(other);
    });
    events.on('host', (name, host) => {
      if (host?.state !== 'up') this.#waiting.delete(name);
      const services = [...this.at(name), ...instances.onHost(name).map(({ service }) => service)];
      for (const service of new Set(services)) this.#update(service);
    });
    events.on('agent', (host, event) => {
      if (event.type === 'snapshot') this.#waiting.delete(host);
      if (event.type !== 'waiting') return;
      this.#waiting.set(host, event.services);
      for (const service of event.services) if (this.of(service).includes(host)) events.emit('waiting', service, host);
    });
  }

  of(service: string): readonly string[] {
    return this.#byService.get(service) ?? NONE;
  }

  /** The services whose clients the host queues. */
  at(host: string): string[] {
    return [...(this.#byHost.get(host) ?? [])].sort();
  }

  /** How many services will start on the host when their clients come. They count as its load, so that they spread. */
  sleepersAt(host: string): number {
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

  #update(name: string, isRedefined = false): void {
    const { catalogue, instances, targets, store, events } = this.#state;
    const service = catalogue.services.get(name)?.service;
    const previous = this.of(name);
    // Nothing would start for a client of a service that is held at zero.
    const wanted =
      service && targets.hold(service)?.count !== 0 ? nextQueueHosts(previous, instances.ofService(name)) : [];
    const hosts = wanted.filter((host) => this.#canQueue(name, host)).sort();
    const isNew = !isDeepStrictEqual(hosts, previous);
    this.#index(name, hosts, !instances.ofService(name).some(isActive));
    if (!isNew && !isRedefined) return;
    // Only a sleeping service has no instance to show where its clients go.
    const stored = hosts.length > 0 && service?.replicas.min === 0 ? hosts : undefined;
    if (hosts.length > 0 || previous.length > 0) store.record(() => store.replica.put(STORED_AS + name, stored));
    if (isNew) events.emit('queueHosts', name, [...new Set([...previous, ...hosts])]);
  }

  #index(service: string, hosts: readonly string[], isVacant: boolean): void {
    for (const index of [this.#byHost, this.#vacant]) {
      for (const host of this.of(service)) index.get(host)?.delete(service);
      if (index === this.#vacant && !isVacant) continue;
      for (const host of hosts) index.set(host, (index.get(host) ?? new Set<string>()).add(service));
    }
    setOrDelete(this.#byService, service, hosts.length > 0 ? hosts : undefined);
  }
}
