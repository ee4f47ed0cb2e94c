import { isActive } from '../model/instance.ts';
import { idleSeconds, type Service } from '../model/service.ts';
import type { FleetParts } from './reconciler.ts';

export interface SleepParts extends FleetParts {
  wake(service: Service): void;
  stop(service: Service): void;
}

/** Stops a service with a minimum of 0 once it is unused, and wakes it at a lookup. Times are monotonic. */
export class Sleep {
  readonly #parts: SleepParts;
  /** Holds just the services that may sleep. A restart begins the wait again. */
  readonly #usedAt = new Map<string, number>();

  constructor(parts: SleepParts, now: number) {
    this.#parts = parts;
    for (const name of parts.catalogue.services.keys()) this.serviceChanged(name, now);
  }

  serviceChanged(name: string, now: number): void {
    if (this.#parts.catalogue.services.get(name)?.service.replicas.min === 0) this.#usedAt.set(name, now);
    else this.#usedAt.delete(name);
  }

  used(name: string, now: number): void {
    if (this.#usedAt.has(name)) this.#usedAt.set(name, now);
  }

  lookedUp(name: string, now: number): void {
    const { catalogue, targets, wake } = this.#parts;
    const service = catalogue.services.get(name)?.service;
    this.used(name, now);
    if (service && targets.isAsleep(service)) wake(service);
  }

  check(now: number): void {
    const { catalogue, targets, stop } = this.#parts;
    for (const [name, usedAt] of this.#usedAt) {
      const service = catalogue.services.get(name)?.service;
      if (!service || targets.isAsleep(service)) continue;
      if (!this.#isKnownToBeQuiet(name)) this.used(name, now);
      else if (now - usedAt >= idleSeconds(service) * 1000) stop(service);
    }
  }

  /** Silence proves nothing while no name server listens, a host that serves is out of touch, or the first boots. */
  #isKnownToBeQuiet(name: string): boolean {
    const { nameServers, book, hosts } = this.#parts;
    const instances = book.ofService(name);
    const ready = instances.filter(({ state }) => state === 'ready');
    if (ready.length === 0 && instances.some(isActive)) return false;
    return nameServers.listening && ready.every(({ host }) => hosts.get(host)?.state === 'up');
  }
}
