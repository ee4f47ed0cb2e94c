import { type Instance, type InstanceSpec, isActive, labelsOf } from '../../lib/model/instance.ts';
import { siteOfHost } from '../../lib/model/site.ts';
import type {
  Catalogue,
  ConnectionLog,
  FailureLog,
  HostImages,
  HostNotes,
  HostTable,
  InstanceStore,
  ProfileStore,
  QueueHosts,
  Targets,
} from '../state/index.ts';
import { hostsOf, specOn, specsOf, writersOf } from '../state/index.ts';

/** The facts that scheduling goes by. All of them are in memory, and none changes during a call. */
export interface ClusterSnapshot {
  readonly catalogue: Pick<Catalogue, 'services' | 'hosts' | 'sites' | 'volumes'>;
  readonly hosts: Pick<HostTable, 'get' | 'settled'>;
  readonly instances: Pick<InstanceStore, 'ofService' | 'onHost' | 'loadOf'>;
  readonly targets: Pick<Targets, 'of' | 'at' | 'limited'>;
  readonly failures: Pick<FailureLog, 'of' | 'isAvoided'>;
  readonly connections: Pick<ConnectionLog, 'of'>;
  readonly queueHosts: Pick<QueueHosts, 'of' | 'waitingAt' | 'sleepersAt'>;
  /** By service and host, the requests that queue there. */
  readonly backlogs: ReadonlyMap<string, ReadonlyMap<string, number>>;
  readonly profiles: Pick<ProfileStore, 'figure'>;
  readonly hostNotes: HostNotes;
  readonly hostImages: HostImages;
  /** By stateful service, the host that it is being moved to. */
  readonly moves: ReadonlyMap<string, string>;
  /** In seconds. */
  readonly interval: number;
}

/** Makes a new instance or an existing one ready or warm, or removes one. */
export type Operation =
  | { goal: 'ready' | 'warm'; host: string; spec: InstanceSpec; instance?: Instance }
  | { goal: 'gone'; host: string; instance: Instance };

export function siteOfOperation(operation: Operation): string {
  return operation.goal === 'gone' ? operation.instance.site : operation.spec.site;
}

/** The instance that a start on the host will make. */
export function instanceOf(spec: InstanceSpec, host: string, id = '', createdAt = 0): Instance {
  return { id, host, ...labelsOf(spec), state: 'starting', phase: 'pulling', version: 0, createdAt };
}

/** A stateful service can run only where its data is or is going, so room is reserved there while it is stopped. */
function reservationsOf({ catalogue, moves, hosts }: ClusterSnapshot): Instance[] {
  return [...catalogue.volumes.keys()].flatMap((service) => {
    const entry = catalogue.services.get(service);
    const homes = [...hostsOf(writersOf(catalogue, service) ?? []), moves.get(service) ?? []].flat();
    return [...new Set(homes)].flatMap((host) => {
      const spec = entry && specOn(hosts.get(host), specsOf(entry));
      return spec ? instanceOf(spec, host) : [];
    });
  });
}

/** How full each host will be after the operations planned so far, so that no room is given out twice. */
export class Occupancy {
  readonly #snapshot: ClusterSnapshot;
  readonly #addedLoads = new Map<string, number>();
  readonly #starts = new Map<string, Instance[]>();
  /** By site, its hosts, the emptiest first. Undefined until a plan looks for room. */
  #hostsBySite: Map<string, string[]> | undefined;
  #reservations: Map<string, Instance[]> | undefined;
  #sitesWithHosts: Set<string> | undefined;

  constructor(snapshot: ClusterSnapshot) {
    this.#snapshot = snapshot;
  }

  hasHosts(site: string): boolean {
    this.#sitesWithHosts ??= new Set(this.#snapshot.catalogue.hosts.values().map(siteOfHost));
    return this.#sitesWithHosts.has(site);
  }

  load(host: string): number {
    const { instances, queueHosts } = this.#snapshot;
    return instances.loadOf(host) + queueHosts.sleepersAt(host) + (this.#addedLoads.get(host) ?? 0);
  }

  /** Returns the host's instances. With `forService`, it adds the reservations of other stateful services. */
  residents(host: string, forService?: string): Instance[] {
    const present = this.#snapshot.instances.onHost(host).concat(this.#starts.get(host) ?? []);
    if (forService === undefined) return present;
    this.#reservations ??= Map.groupBy(reservationsOf(this.#snapshot), (place) => place.host);
    const isEmpty = ({ service }: Instance): boolean =>
      service !== forService && !present.some((each) => each.service === service && each.state !== 'failed');
    return present.concat(this.#reservations.get(host)?.filter(isEmpty) ?? []);
  }

  /** Returns the site's hosts, or all hosts if there is no `site`, by load and then by name. */
  emptiestFirst(site: string | undefined): readonly string[] {
    const { hosts } = this.#snapshot.catalogue;
    if (site === undefined) return [...hosts.keys()].sort(this.#byLoad);
    this.#hostsBySite ??= Map.groupBy([...hosts.keys()].sort(this.#byLoad), (name) => siteOfHost(hosts.get(name)));
    return this.#hostsBySite.get(site) ?? [];
  }

  /** Counts other services' reservations as load. Call it before anything is booked. */
  countReservations(forService: string): void {
    for (const host of this.#snapshot.catalogue.hosts.keys())
      this.#addedLoads.set(host, this.residents(host, forService).length - this.residents(host).length);
  }

  book(operation: Operation): void {
    const { goal, host, instance } = operation;
    if (operation.goal !== 'gone' && !instance) {
      const start = { ...instanceOf(operation.spec, host), standby: goal === 'warm' };
      this.#starts.set(host, [...(this.#starts.get(host) ?? []), start]);
    }
    const change = Number(goal === 'ready') - Number(!!instance && isActive(instance));
    this.#addedLoads.set(host, (this.#addedLoads.get(host) ?? 0) + change);

    // Only this host is out of order, so it is moved, which costs far less than sorting them all again.
    const order = this.#hostsBySite?.get(siteOfHost(this.#snapshot.catalogue.hosts.get(host)));
    const at = order?.indexOf(host) ?? -1;
    if (!order || at < 0 || change === 0) return;
    order.splice(at, 1);
    order.splice(order.findLastIndex((other) => this.#byLoad(other, host) < 0) + 1, 0, host);
  }

  readonly #byLoad = (a: string, b: string): number => this.load(a) - this.load(b) || (a < b ? -1 : 1);
}
