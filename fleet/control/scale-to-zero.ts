import { DEFAULT_SITE } from '../../lib/model/events.ts';
import { type Instance, isActive, isInRotation } from '../../lib/model/instance.ts';
import { idleSeconds, type Service } from '../../lib/model/service.ts';
import type { FleetParts } from './reconciler.ts';
import type { Subject } from '../state/store/history.ts';

export interface SleepParts extends FleetParts {
  /** A service's instances as its clients find them. */
  served(service: string): Instance[];
  wake(service: Service, site: string): void;
  stop(service: Service): void;
}

/** Stops a service with a minimum of 0 once it is unused, and wakes it at a lookup. Times are monotonic. */
export class Sleep {
  readonly #parts: SleepParts;
  /** Holds just the services that may sleep. A restart begins the wait again. */
  readonly #usedAt = new Map<string, number>();
  readonly #booting = new Set<string>();

  constructor(parts: SleepParts, now: number) {
    this.#parts = parts;
    for (const name of parts.catalogue.services.keys()) this.serviceChanged(name, now);
  }

  serviceChanged(name: string, now: number): void {
    if (this.#parts.catalogue.services.get(name)?.service.replicas.min === 0) this.#usedAt.set(name, now);
    else this.#usedAt.delete(name);
    this.#booting.delete(name);
  }

  used(name: string, now: number): void {
    if (this.#usedAt.has(name)) this.#usedAt.set(name, now);
  }

  /** It wakes where its client is. */
  lookedUp({ service: name, site }: Subject, now: number): void {
    const { catalogue, targets, wake } = this.#parts;
    const service = catalogue.services.get(name)?.service;
    this.used(name, now);
    if (service && targets.isAsleep(service) && this.#parts.leadership.leads)
      wake(service, catalogue.sites.has(site) ? site : DEFAULT_SITE);
  }

  check(now: number): void {
    if (!this.#parts.leadership.leads) return;
    const { catalogue, targets, nameServers, hosts, served, stop } = this.#parts;
    const areLookupsHeard = nameServers.listening && !nameServers.others.hasUnheard;
    for (const [name, usedAt] of this.#usedAt) {
      const service = catalogue.services.get(name)?.service;
      if (!service || targets.isAsleep(service) || targets.hold(service)) continue;
      const instances = served(name);
      const ready = instances.filter(isInRotation);
      const isBooting = ready.length === 0 && instances.some(isActive);
      const hasJustStarted = ready.length > 0 && this.#booting.delete(name);
      if (isBooting) this.#booting.add(name);
      // Silence proves nothing while no name server listens, or one is out of touch, or a host that serves is.
      const isHeard = areLookupsHeard && ready.every(({ host }) => hosts.get(host)?.state === 'up');
      if (hasJustStarted || !isHeard) this.used(name, now);
      // A slow start is waited for, but one that keeps failing is given up between two tries.
      else if (!isBooting && now - usedAt >= idleSeconds(service) * 1000) stop(service);
    }
  }
}
