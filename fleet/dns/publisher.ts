import type { DnsSite, Spill } from '../../dns-lb/table.ts';
import type { Service } from '../../lib/model/service.ts';
import { type ServicePlan, shareAt, type Weights } from '../scheduler/index.ts';
import { answeringAs, type State } from '../state/index.ts';
import type { NameServers } from './name-servers.ts';
import { Routing } from './routing.ts';
import { dnsTable, namesOf, publicAddressOf } from './table.ts';

/** Keeps the name servers in step, by sending them only the services that have changed. */
export class Publisher {
  readonly routing: Routing = new Routing();
  readonly #state: State;
  readonly #nameServers: NameServers;
  readonly #changed = new Set<string>();
  /** By service, as last sent. */
  readonly #names = new Map<string, string[]>();
  readonly #weights = new Map<string, Weights>();
  #haveSitesChanged = false;

  constructor(state: State, nameServers: NameServers) {
    const { events, instances } = state;
    this.#state = state;
    this.#nameServers = nameServers;
    events.on('service', ({ name }) => this.publish([name]));
    events.on('host', (host) => this.publish(instances.onHost(host).map(({ service }) => service)));
    events.on('sites', () => this.#publishAll());
    // These are published by the round that follows, which knows their new weights.
    events.on('instance', (instance, before) => {
      // An instance that has no address yet is in no answer.
      if (publicAddressOf(instance) ?? publicAddressOf(before ?? instance)) this.#changed.add(instance.service);
    });
    events.on('queueHosts', (service) => this.#changed.add(service));
    events.on('rollout', (service) => this.#changed.add(service));
    this.#publishAll();
  }

  /** Takes a plan's weights and routes, for the next `publish`. */
  planned({ service, weights, siteRoutes }: ServicePlan): void {
    const wasWeighed = this.#weights.delete(service);
    if (weights) this.#weights.set(service, weights);
    const isRerouted = this.routing.set(service, siteRoutes, this.#state.clock.monotonic());
    if (isRerouted || wasWeighed || weights) this.#changed.add(service);
  }

  /** Sends these services, and all others that have changed. */
  publish(others: Iterable<string> = []): void {
    const changed = [...new Set([...this.#changed, ...others])];
    if (changed.length === 0 && !this.#haveSitesChanged) return;
    this.#changed.clear();
    const { catalogue, queueHosts } = this.#state;
    const before = changed.flatMap((name) => this.#names.get(name) ?? []);
    const services = changed.flatMap((name) => catalogue.services.get(name) ?? []).map(answeringAs);
    for (const name of changed) this.#names.delete(name);
    for (const service of services) this.#names.set(service.name, namesOf(service));

    const table = dnsTable(
      services,
      (name) => this.#state.served(name),
      this.#weights,
      (name) => queueHosts.of(name),
    );
    if (this.#haveSitesChanged) table.sites = this.#sites();
    table.spills = services.flatMap((service) => this.#spills(service));
    this.#haveSitesChanged = false;
    const kept = new Set(table.names);
    this.#nameServers.amend({ ...table, removed: before.filter((name) => !kept.has(name)) });
  }

  /** A new site's view of the zone needs every name. */
  #publishAll(): void {
    this.#haveSitesChanged = true;
    this.publish(this.#state.catalogue.services.keys());
  }

  #sites(): DnsSite[] {
    const { sites } = this.#state.catalogue;
    return sites.isDivided ? sites.all.map((site) => ({ ...site, fallback: [...sites.fallbacksOf(site.name)] })) : [];
  }

  /** The shares of each site that sends some of its clients elsewhere. */
  #spills(service: Service): Spill[] {
    const spilling = [...this.routing.siteRoutes(service.name)].filter(
      ([site, { shares }]) => shareAt(shares, site) < 1,
    );
    return spilling.flatMap(([site, { shares }]) => namesOf(service).map((name) => ({ name, site, shares })));
  }
}
