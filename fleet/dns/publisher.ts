import type { DnsSite, Spill } from '../../dns-lb/table.ts';
import type { Instance } from '../../lib/model/instance.ts';
import type { Service } from '../../lib/model/service.ts';
import type { FleetParts } from '../control/reconciler.ts';
import type { Allotment } from '../scheduler/allocate.ts';
import { flowsOf, readyBySite, shareAt } from '../scheduler/site-routes.ts';
import type { Weights } from '../scheduler/weights.ts';
import { asServed } from '../state/instances.ts';
import { answeringAs } from '../state/revisions.ts';
import type { SiteMap } from '../state/site-map.ts';
import type { Routing } from './routing.ts';
import { dnsTable, namesOf } from './table.ts';

/** Keeps the name servers in step, by sending them only the services that have changed. */
export class Publisher {
  readonly #parts: FleetParts;
  readonly #weightsOf: (service: string) => Weights | undefined;
  readonly #changed = new Set<string>();
  /** By service, as last sent. */
  readonly #names = new Map<string, string[]>();
  readonly #routing: Routing;
  #areSitesDue: boolean;

  constructor(parts: FleetParts, routing: Routing, weightsOf: (service: string) => Weights | undefined) {
    this.#weightsOf = weightsOf;
    this.#parts = parts;
    this.#routing = routing;
    this.#areSitesDue = parts.catalogue.sites.inUse;
    for (const service of parts.catalogue.services.keys()) this.touch(service);
  }

  served(service: string): Instance[] {
    const { book, hosts } = this.#parts;
    return asServed(book.ofService(service), (host) => hosts.get(host)?.state !== 'unreachable');
  }

  touch(service: string): void {
    this.#changed.add(service);
  }

  /** A new site's view of the zone needs every name. */
  touchSites(): void {
    this.#areSitesDue = true;
    for (const service of this.#parts.catalogue.services.keys()) this.touch(service);
  }

  /** Works out where each site's clients go, from what is ready now. */
  route(service: string, allotments: readonly Allotment[] | undefined): void {
    const flows = allotments && flowsOf(allotments, readyBySite(this.served(service)), this.#parts.catalogue.sites);
    if (this.#routing.set(service, flows, performance.now())) this.touch(service);
  }

  publish(): void {
    if (this.#changed.size === 0 && !this.#areSitesDue) return;
    const { catalogue, nameServers } = this.#parts;
    const changed = [...this.#changed];
    this.#changed.clear();
    const before = changed.flatMap((name) => this.#names.get(name) ?? []);
    const services = changed.flatMap((name) => catalogue.services.get(name) ?? []).map(answeringAs);
    for (const name of changed) this.#names.delete(name);
    for (const service of services) this.#names.set(service.name, namesOf(service));
    const table = dnsTable(nameServers.nextSerial(), services, (name) => this.served(name), this.#weightsOf);
    if (this.#areSitesDue) table.sites = dnsSitesOf(catalogue.sites);
    if (catalogue.sites.inUse) table.spills = services.flatMap((service) => spillsOf(service, this.#routing));
    this.#areSitesDue = false;
    const kept = new Set(table.names);
    nameServers.amend({ ...table, removed: before.filter((name) => !kept.has(name)) });
  }
}

export function dnsSitesOf(sites: SiteMap): DnsSite[] {
  return sites.inUse ? sites.all.map((site) => ({ ...site, fallback: [...sites.fallbacksOf(site.name)] })) : [];
}

/** For each site whose clients do not all stay at home. */
export function spillsOf(service: Service, routing: Routing): Spill[] {
  const spilling = [...routing.flows(service.name)].filter(([site, { shares }]) => shareAt(shares, site) < 1);
  return spilling.flatMap(([site, { shares }]) => namesOf(service).map((name) => ({ name, site, shares })));
}
