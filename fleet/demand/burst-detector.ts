import { EventEmitter } from 'node:events';
import { arrivalsIn, type ConnectionsEvent } from '../../lib/model/agent-wire.ts';
import { instanceCapacity, learns, scalesOnCpu } from '../../lib/model/capacity.ts';
import { parseTopic, type ServiceSite, topicOf } from '../../lib/model/events.ts';
import { isInService } from '../../lib/model/instance.ts';
import type { Service } from '../../lib/model/service.ts';
import { siteOfHost } from '../../lib/model/site.ts';
import { type Dns, serviceOfName } from '../dns/index.ts';
import type { Links } from '../hosts/index.ts';
import { shareAt } from '../scheduler/index.ts';
import { hasNewUnit, type State, sizedAs } from '../state/index.ts';
import { BurstWatch } from './burst-watch.ts';
import { divide } from './client-counts.ts';
import type { ForecastWatch } from './forecast-watch.ts';
import type { OutsideDemand } from './outside.ts';
import type { Sampler } from './sampler.ts';

const EVERY_MS = 100;

interface Parts {
  state: State;
  dns: Dns;
  links: Links;
  sampler: Sampler;
  outside: OutsideDemand;
  forecasts: ForecastWatch;
}

interface LookupEvents {
  lookup: [subject: ServiceSite];
  /** Every lookup so far has been emitted. */
  read: [];
}

/** Follows lookups and connections as they come, for what cannot wait until the interval ends: bursts and wake-ups. */
export class BurstDetector extends EventEmitter<LookupEvents> {
  readonly #parts: Parts;
  /** By topic, as are the lookups since the interval began. */
  readonly #watches = new Map<string, BurstWatch>();
  readonly #lookups = new Map<string, number>();
  /** By topic, how many hosts serve it. Cached, since each host's report would otherwise go through all instances. */
  readonly #hostCounts = new Map<string, number>();
  #readAt: number;

  constructor(parts: Parts) {
    super();
    const { events, clock, catalogue } = parts.state;
    this.#parts = parts;
    this.#readAt = clock.monotonic();
    clock.every(EVERY_MS, () => this.#readLookups());
    parts.dns.nameServers.onHeld = (name) => this.emit('lookup', parseTopic(serviceOfName(name)));
    events.on('agent', (host, event) => event.type === 'connections' && this.#connections(host, event));
    events.on('host', () => this.#hostCounts.clear());
    events.on('instance', ({ service }) => {
      for (const topic of catalogue.sites.topicsOf(service)) this.#hostCounts.delete(topic);
    });
    events.on('term', () => this.#watches.clear());
    events.on('service', (change) => {
      if (change.entry && !hasNewUnit(change)) return;
      for (const topic of catalogue.sites.topicsOf(change.name)) this.#watches.delete(topic);
    });
  }

  #connections(host: string, { instances, spanMs }: ConnectionsEvent): void {
    const { state } = this.#parts;
    const now = state.clock.monotonic();
    const byService = Map.groupBy(Object.entries(instances), ([id]) => {
      const instance = state.instances.get(id);
      return instance?.host === host ? instance.service : undefined;
    });
    for (const [name, own] of byService) {
      const service = this.#serviceNamed(name);
      if (!service) continue;
      const opened = own.reduce((sum, [, counted]) => sum + (counted ? arrivalsIn(counted) : 0), 0);
      if (opened > 0 || own.some(([, counted]) => counted?.open)) state.events.emit('used', service.name);
      if (!this.#mayBurst(service)) continue;
      const uncounted = own.some(([, counted]) => counted === null);
      for (const [site, part] of this.#clientsAt(service, host)) {
        const topic = topicOf({ service: service.name, site });
        const watch = this.#watchOf(topic);
        const hostCount = this.#hostCounts.get(topic) ?? this.#hostsServing(service, site).size;
        this.#hostCounts.set(topic, hostCount);
        const isNew = watch.addConnections({ host, opened: opened * part, spanMs, uncounted }, hostCount);
        if (isNew) this.#judge(service, site, watch, now);
      }
    }
  }

  tick(): void {
    for (const watch of this.#watches.values()) watch.tick();
    this.#lookups.clear();
    this.#hostCounts.clear();
  }

  #readLookups(): void {
    const { state, dns } = this.#parts;
    const [from, now] = [this.#readAt, state.clock.monotonic()];
    this.#readAt = now;

    for (const [topic, counts] of Map.groupBy(dns.nameServers.takeRecent(), ([name]) => serviceOfName(name))) {
      const subject = parseTopic(topic);
      const service = this.#serviceNamed(subject.service);
      if (!service || !state.catalogue.sites.has(subject.site)) continue;
      this.emit('lookup', subject);
      if (!this.#mayBurst(service)) continue;
      const watch = this.#watchOf(topic);
      const lookups = counts.reduce((sum, [, count]) => sum + count, 0);
      watch.addLookups(lookups, from, now);
      this.#lookups.set(topic, (this.#lookups.get(topic) ?? 0) + lookups);
      this.#judge(service, subject.site, watch, now);
    }
    this.emit('read');
  }

  /** Counts say nothing of how much CPU they will take, and a service that learns follows its backlog instead. */
  #mayBurst(service: Service): boolean {
    return this.#parts.dns.nameServers.bursts && !scalesOnCpu(service) && !learns(service);
  }

  /** The sites whose clients are sent to this host, each with its part of the host's connections. */
  #clientsAt({ name: service }: Service, host: string): [string, number][] {
    const { state, dns, sampler } = this.#parts;
    const { catalogue } = state;
    const server = siteOfHost(catalogue.hosts.get(host));

    const { routing } = dns.publisher;
    const sites = catalogue.sites.names.filter(
      (site) => site === server || shareAt(routing.shares(service, site), server) > 0,
    );
    if (sites.length === 1) return [[server, 1]];
    const clients = sites.map((site) => {
      const topic = topicOf({ service, site });
      const size = (this.#lookups.get(topic) ?? 0) + (sampler.counts(topic)?.connections ?? 0);
      return { site, shares: routing.shares(service, site), lookups: 0, before: size };
    });
    const parts = divide(1, server, clients);
    return clients.map(({ site }, at) => [site, parts[at] ?? 0]);
  }

  #judge(service: Service, site: string, watch: BurstWatch, now: number): void {
    const subject = { service: service.name, site };
    const { state, dns, sampler, links, outside, forecasts } = this.#parts;
    const { targets, interval } = state;
    const input = {
      counting: dns.nameServers.counting,
      interval,
      capacity: instanceCapacity(service, interval),
      instances: targets.at(service, site).count,
      max: targets.limited(service).replicas.max,
      connections: sampler.counts(topicOf(subject))?.connections ?? 0,
    };
    const { demand, reportNow } = watch.judge(input, now);
    // An agent that misses this still reports within the second.
    const agents = reportNow ? [...this.#hostsServing(service, site)].map((host) => links.client(host)) : [];
    for (const agent of agents) agent?.call('reportNow').catch(() => undefined);
    // The capacity of a service with outside demand is in another unit than lookups and connections.
    if (demand === undefined || !state.leadership.leads || outside.has(service.name) || targets.hold(service)) return;
    state.events.announce({ type: 'burst', ...subject, demand, optimizer: forecasts.optimizerFor(topicOf(subject)) });
  }

  #hostsServing({ name }: Service, site: string): Set<string> {
    const { state, dns } = this.#parts;
    const shares = dns.publisher.routing.shares(name, site);
    const serving = state.instances
      .ofService(name)
      .filter((each) => isInService(each) && shareAt(shares, each.site) > 0);
    return new Set(serving.map(({ host }) => host).filter((host) => state.hosts.get(host)?.state === 'up'));
  }

  #serviceNamed(name: string | undefined): Service | undefined {
    const entry = this.#parts.state.catalogue.services.get(name ?? '');
    return entry && sizedAs(entry, this.#parts.state.interval);
  }

  #watchOf(topic: string): BurstWatch {
    const watch = this.#watches.get(topic) ?? new BurstWatch();
    this.#watches.set(topic, watch);
    return watch;
  }
}
