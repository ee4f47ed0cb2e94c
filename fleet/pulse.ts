import type { ConnectionsEvent } from '../model/agent-wire.ts';
import type { Service } from '../model/service.ts';
import { capacityPerInterval } from '../model/units.ts';
import { BurstWatch } from './burst-watch.ts';
import { serviceOfName } from './dns-table.ts';
import type { FleetParts } from './reconciler.ts';
import type { Sampler } from './sampler.ts';
import type { Sleep } from './sleep.ts';

const EVERY_MS = 100;

export interface PulseParts extends FleetParts {
  sampler: Sampler;
  sleep: Sleep;
  /** In seconds. */
  interval(): number;
  onBurst(service: string, demand: number): void;
}

/** Follows lookups and connections as they come, for what cannot wait until the interval ends: bursts and wake-ups. */
export class Pulse {
  readonly #parts: PulseParts;
  readonly #watches = new Map<string, BurstWatch>();
  readonly #timer: NodeJS.Timeout;
  #readAt: number = performance.now();

  constructor(parts: PulseParts) {
    this.#parts = parts;
    this.#timer = setInterval(() => this.#readLookups(), EVERY_MS);
    parts.nameServers.onHeld = (name) => parts.sleep.lookedUp(serviceOfName(name), performance.now());
  }

  connections(host: string, { instances, spanMs }: ConnectionsEvent): void {
    const { book, sleep, nameServers } = this.#parts;
    const now = performance.now();
    const byService = Map.groupBy(Object.entries(instances), ([id]) => {
      const instance = book.get(id);
      return instance?.host === host ? instance.service : undefined;
    });
    for (const [name, own] of byService) {
      const service = this.#serviceNamed(name);
      if (!service) continue;
      const opened = own.reduce((sum, [, counted]) => sum + (counted?.opened ?? 0), 0);
      if (opened > 0 || own.some(([, counted]) => counted?.open)) sleep.used(service.name, now);
      if (!nameServers.bursts) continue;
      const reading = { host, opened, spanMs, uncounted: own.some(([, counted]) => counted === null) };
      const watch = this.#watchOf(service);
      if (watch.addConnections(reading, this.#hostsServing(service).size)) this.#judge(service, watch, now);
    }
  }

  tick(): void {
    for (const watch of this.#watches.values()) watch.tick();
  }

  forget(service: string): void {
    this.#watches.delete(service);
  }

  close(): void {
    clearInterval(this.#timer);
  }

  #readLookups(): void {
    const { nameServers, sleep } = this.#parts;
    const [from, now] = [this.#readAt, performance.now()];
    this.#readAt = now;
    for (const [name, counts] of Map.groupBy(nameServers.takeRecent(), ([name]) => serviceOfName(name))) {
      const service = this.#serviceNamed(name);
      if (!service) continue;
      sleep.lookedUp(name, now);
      if (!nameServers.bursts) continue;
      const watch = this.#watchOf(service);
      const lookups = counts.reduce((sum, [, count]) => sum + count, 0);
      watch.addLookups(lookups, from, now);
      this.#judge(service, watch, now);
    }
    sleep.check(now);
  }

  #judge(service: Service, watch: BurstWatch, now: number): void {
    const { nameServers, targets, sampler, hosts, onBurst } = this.#parts;
    const interval = this.#parts.interval();
    const footing = {
      counting: nameServers.counting,
      interval,
      capacity: capacityPerInterval(service.capacity, interval),
      instances: targets.of(service).count,
      max: service.replicas.max,
      connections: sampler.counts(service.name)?.connections ?? 0,
    };
    const { demand, hurry } = watch.judge(footing, now);
    // An agent that misses this still reports within the second.
    if (hurry)
      for (const host of this.#hostsServing(service))
        hosts
          .client(host)
          ?.hurry()
          .catch(() => undefined);
    if (demand !== undefined) onBurst(service.name, demand);
  }

  #hostsServing({ name }: Service): Set<string> {
    const { book, hosts } = this.#parts;
    const ready = book
      .ofService(name)
      .filter(({ state, host }) => state === 'ready' && hosts.get(host)?.state === 'up');
    return new Set(ready.map(({ host }) => host));
  }

  #serviceNamed(name: string | undefined): Service | undefined {
    return this.#parts.catalogue.services.get(name ?? '')?.service;
  }

  #watchOf({ name }: Service): BurstWatch {
    const watch = this.#watches.get(name) ?? new BurstWatch();
    this.#watches.set(name, watch);
    return watch;
  }
}
