import { arrivalsIn, type ConnectionsEvent } from '../../lib/model/agent-wire.ts';
import { instanceCapacity, scalesOnCpu } from '../../lib/model/capacity.ts';
import { parseTopic, topicOf } from '../../lib/model/events.ts';
import { isInService } from '../../lib/model/instance.ts';
import type { Service } from '../../lib/model/service.ts';
import { siteOfHost } from '../../lib/model/site.ts';
import { BurstWatch } from './burst-watch.ts';
import { serviceOfName } from '../dns/table.ts';
import type { FleetParts } from '../control/reconciler.ts';
import { sizedAs } from '../state/revisions.ts';
import type { Sampler } from './sampler.ts';
import { divide } from './client-counts.ts';
import { shareAt } from '../scheduler/site-routes.ts';
import type { Routing } from '../dns/routing.ts';
import type { Sleep } from '../control/scale-to-zero.ts';
import type { Subject } from '../state/store/history.ts';

const EVERY_MS = 100;

export interface PulseParts extends FleetParts {
  sampler: Sampler;
  sleep: Sleep;
  /** In seconds. */
  interval(): number;
  routing: Routing;
  onBurst(subject: Subject, demand: number): void;
}

/** Follows lookups and connections as they come, for what cannot wait until the interval ends: bursts and wake-ups. */
export class Pulse {
  readonly #parts: PulseParts;
  /** By topic, as are the lookups since the interval began. */
  readonly #watches = new Map<string, BurstWatch>();
  readonly #lookups = new Map<string, number>();
  /** Kept for one beat, or every host's report would go through all of the service's instances. */
  readonly #hostCounts = new Map<string, number>();
  readonly #timer: NodeJS.Timeout;
  #readAt: number = performance.now();

  constructor(parts: PulseParts) {
    this.#parts = parts;
    this.#timer = setInterval(() => this.#readLookups(), EVERY_MS);
    parts.nameServers.onHeld = (name) => parts.sleep.lookedUp(parseTopic(serviceOfName(name)), performance.now());
  }

  connections(host: string, { instances, spanMs }: ConnectionsEvent): void {
    const { book, sleep } = this.#parts;
    const now = performance.now();
    const byService = Map.groupBy(Object.entries(instances), ([id]) => {
      const instance = book.get(id);
      return instance?.host === host ? instance.service : undefined;
    });
    for (const [name, own] of byService) {
      const service = this.#serviceNamed(name);
      if (!service) continue;
      const opened = own.reduce((sum, [, counted]) => sum + (counted ? arrivalsIn(counted) : 0), 0);
      if (opened > 0 || own.some(([, counted]) => counted?.open)) sleep.used(service.name, now);
      if (!this.#mayBurst(service)) continue;
      const reading = { host, opened, spanMs, uncounted: own.some(([, counted]) => counted === null) };
      for (const [site, part] of this.#clientsAt(service, host)) {
        const topic = topicOf({ service: service.name, site });
        const watch = this.#watchOf(topic);
        const hostCount = this.#hostCounts.get(topic) ?? this.#hostsServing(service, site).size;
        this.#hostCounts.set(topic, hostCount);
        const isNew = watch.addConnections({ ...reading, opened: opened * part }, hostCount);
        if (isNew) this.#judge(service, site, watch, now);
      }
    }
  }

  tick(): void {
    for (const watch of this.#watches.values()) watch.tick();
    this.#lookups.clear();
  }

  forget(service: string): void {
    for (const site of this.#parts.catalogue.sites.names) this.#watches.delete(topicOf({ service, site }));
  }

  close(): void {
    clearInterval(this.#timer);
  }

  #readLookups(): void {
    const { nameServers, sleep } = this.#parts;
    const [from, now] = [this.#readAt, performance.now()];
    this.#readAt = now;
    this.#hostCounts.clear();
    for (const [topic, counts] of Map.groupBy(nameServers.takeRecent(), ([name]) => serviceOfName(name))) {
      const subject = parseTopic(topic);
      const service = this.#serviceNamed(subject.service);
      if (!service || !this.#parts.catalogue.sites.has(subject.site)) continue;
      sleep.lookedUp(subject, now);
      if (!this.#mayBurst(service)) continue;
      const watch = this.#watchOf(topic);
      const lookups = counts.reduce((sum, [, count]) => sum + count, 0);
      watch.addLookups(lookups, from, now);
      this.#lookups.set(topic, (this.#lookups.get(topic) ?? 0) + lookups);
      this.#judge(service, subject.site, watch, now);
    }
    sleep.check(now);
  }

  /** Counts say nothing of how much CPU they will take. */
  #mayBurst(service: Service): boolean {
    return this.#parts.nameServers.bursts && !scalesOnCpu(service);
  }

  /** The sites whose clients are sent to this host, each with its part of the host's connections. */
  #clientsAt({ name: service }: Service, host: string): [string, number][] {
    const { catalogue, routing, sampler } = this.#parts;
    const server = siteOfHost(catalogue.hosts.get(host));
    if (!catalogue.sites.inUse) return [[server, 1]];
    const clients = catalogue.sites.names
      .map((site) => {
        const topic = topicOf({ service, site });
        const size = (this.#lookups.get(topic) ?? 0) + (sampler.counts(topic)?.connections ?? 0);
        return { site, shares: routing.shares(service, site), lookups: 0, before: size };
      })
      .filter(({ site, shares }) => site === server || shareAt(shares, server) > 0);
    const parts = divide(1, server, clients);
    return clients.map(({ site }, at) => [site, parts[at] ?? 0]);
  }

  #judge(service: Service, site: string, watch: BurstWatch, now: number): void {
    const subject = { service: service.name, site };
    const { nameServers, targets, sampler, hosts, onBurst } = this.#parts;
    const interval = this.#parts.interval();
    const footing = {
      counting: nameServers.counting,
      interval,
      capacity: instanceCapacity(service, interval),
      instances: targets.at(service, site).count,
      max: targets.limited(service).replicas.max,
      connections: sampler.counts(topicOf(subject))?.connections ?? 0,
    };
    const { demand, hurry } = watch.judge(footing, now);
    // An agent that misses this still reports within the second.
    if (hurry)
      for (const host of this.#hostsServing(service, site))
        hosts
          .client(host)
          ?.hurry()
          .catch(() => undefined);
    if (demand !== undefined) onBurst(subject, demand);
  }

  #hostsServing({ name }: Service, site: string): Set<string> {
    const { book, hosts, routing } = this.#parts;
    const shares = routing.shares(name, site);
    const ready = book
      .ofService(name)
      .filter(
        ({ state, host, site: server }) =>
          isInService({ state }) && shareAt(shares, server) > 0 && hosts.get(host)?.state === 'up',
      );
    return new Set(ready.map(({ host }) => host));
  }

  #serviceNamed(name: string | undefined): Service | undefined {
    const entry = this.#parts.catalogue.services.get(name ?? '');
    return entry && sizedAs(entry, this.#parts.interval());
  }

  #watchOf(topic: string): BurstWatch {
    const watch = this.#watches.get(topic) ?? new BurstWatch();
    this.#watches.set(topic, watch);
    return watch;
  }
}
