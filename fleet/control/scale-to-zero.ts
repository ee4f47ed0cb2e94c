import { DEFAULT_SITE, type ServiceSite } from '../../lib/model/events.ts';
import { isActive, isInRotation } from '../../lib/model/instance.ts';
import { idleSeconds } from '../../lib/model/service.ts';
import { setOrDelete } from '../../lib/support/counts.ts';
import type { BurstDetector } from '../demand/index.ts';
import type { NameServers } from '../dns/index.ts';
import type { State } from '../state/index.ts';
import type { Scaling } from './scaling.ts';

/** Stops a service with a minimum of 0 once it is unused, and wakes it at a lookup. Times are monotonic. */
export class ScaleToZero {
  readonly #state: State;
  readonly #nameServers: NameServers;
  readonly #scaling: Scaling;
  /** When each service that may sleep was last used. A restart begins the wait again. */
  readonly #usedAt = new Map<string, number>();
  readonly #booting = new Set<string>();

  constructor(state: State, nameServers: NameServers, bursts: BurstDetector, scaling: Scaling) {
    const { events, clock, catalogue } = state;
    this.#state = state;
    this.#nameServers = nameServers;
    this.#scaling = scaling;
    const beginWait = (name: string): void => {
      const maySleep = catalogue.services.get(name)?.service.replicas.min === 0;
      setOrDelete(this.#usedAt, name, maySleep ? clock.monotonic() : undefined);
      this.#booting.delete(name);
    };
    const beginAll = (): void => {
      for (const name of catalogue.services.keys()) beginWait(name);
    };
    events.on('service', ({ name }) => beginWait(name));
    events.on('term', beginAll);
    events.on('used', (name) => this.used(name, clock.monotonic()));
    bursts.on('lookup', (subject) => this.lookedUp(subject, clock.monotonic()));
    bursts.on('read', () => this.check(clock.monotonic()));
    beginAll();
  }

  used(name: string, now: number): void {
    if (this.#usedAt.has(name)) this.#usedAt.set(name, now);
  }

  /** A sleeping service wakes where its client is. */
  lookedUp({ service: name, site: asked }: ServiceSite, now: number): void {
    const { catalogue, targets, leadership, events } = this.#state;
    const service = catalogue.services.get(name)?.service;
    this.used(name, now);
    if (!service || !targets.isAsleep(service) || !leadership.leads) return;
    const site = catalogue.sites.has(asked) ? asked : DEFAULT_SITE;
    events.announce({ type: 'wake', service: name, site });
    this.wake(name, 'A lookup woke it.', site);
  }

  /** Starts the service if it is asleep. */
  wake(name: string, reason: string, site?: string): void {
    const { catalogue, targets, events } = this.#state;
    if (targets.isAsleep(catalogue.service(name).service))
      this.#scaling.scale(name, 1, reason, site).catch(events.fault);
  }

  check(now: number): void {
    if (!this.#state.leadership.leads) return;
    const { catalogue, targets, hosts, events } = this.#state;
    const areLookupsHeard = this.#nameServers.listening && !this.#nameServers.others.hasUnheard;
    for (const [name, usedAt] of this.#usedAt) {
      const service = catalogue.services.get(name)?.service;
      if (!service || targets.isAsleep(service) || targets.hold(service)) continue;
      const instances = this.#state.served(name);
      const ready = instances.filter(isInRotation);
      const isBooting = ready.length === 0 && instances.some(isActive);
      const hasJustStarted = ready.length > 0 && this.#booting.delete(name);
      if (isBooting) this.#booting.add(name);
      // Silence proves nothing while no name server listens, or one is out of touch, or a host that serves is.
      const isHeard = areLookupsHeard && ready.every(({ host }) => hosts.get(host)?.state === 'up');
      if (hasJustStarted || !isHeard) this.used(name, now);
      // A slow start is waited for, but one that keeps failing is given up between two tries.
      else if (!isBooting && now - usedAt >= idleSeconds(service) * 1000)
        this.#scaling.scale(name, 0, `Unused for ${idleSeconds(service)} s.`).catch(events.fault);
    }
  }
}
