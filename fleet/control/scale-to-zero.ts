import { DEFAULT_SITE, type ServiceSite } from '../../lib/model/events.ts';
import { type Instance, isActive, isInRotation } from '../../lib/model/instance.ts';
import { idleSeconds, type Service } from '../../lib/model/service.ts';
import { siteOfHost } from '../../lib/model/site.ts';
import { setOrDelete } from '../../lib/support/counts.ts';
import type { BurstDetector } from '../demand/index.ts';
import type { NameServers } from '../dns/index.ts';
import type { State } from '../state/index.ts';
import type { Scaling } from './scaling.ts';

// Scanners and monitors look names up and never connect. A client that means to connect does so well within this.
const AWAKE_AFTER_LOOKUP_MS = 15_000;

/** Stops a service with a minimum of 0 once it is unused, and wakes it for a client. Times are monotonic. */
export class ScaleToZero {
  readonly #state: State;
  readonly #nameServers: NameServers;
  readonly #scaling: Scaling;
  /** When each service that may sleep was last used. A restart begins the wait again. */
  readonly #usedAt = new Map<string, number>();
  readonly #lookedUpAt = new Map<string, number>();
  readonly #booting = new Set<string>();

  constructor(state: State, nameServers: NameServers, bursts: BurstDetector, scaling: Scaling) {
    const { events, clock, catalogue } = state;
    this.#state = state;
    this.#nameServers = nameServers;
    this.#scaling = scaling;
    const beginWait = (name: string): void => {
      const maySleep = catalogue.services.get(name)?.service.replicas.min === 0;
      setOrDelete(this.#usedAt, name, maySleep ? clock.monotonic() : undefined);
      this.#lookedUpAt.delete(name);
      this.#booting.delete(name);
    };
    const beginAll = (): void => {
      for (const name of catalogue.services.keys()) beginWait(name);
    };
    events.on('service', ({ name }) => beginWait(name));
    events.on('term', beginAll);
    events.on('used', (name) => this.used(name, clock.monotonic()));
    events.on('waiting', (name, host) => this.#clientsWait(name, host));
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
    if (!service || !this.#usedAt.has(name)) return;
    this.#lookedUpAt.set(name, now);
    if (!targets.isAsleep(service) || !leadership.leads) return;
    const site = catalogue.sites.has(asked) ? asked : DEFAULT_SITE;
    events.announce({ type: 'wake', service: name, site });
    // Use from before it slept does not keep it awake now.
    this.#usedAt.set(name, -Infinity);
    this.#scaling.setCount(name, 1, 'A lookup woke it.', site).catch(events.fault);
  }

  /** A waiting client can be served only on its own host, so each such host is to have an instance. */
  #clientsWait(name: string, host: string): void {
    const { catalogue, targets, instances, queueHosts, leadership, events, clock } = this.#state;
    const service = catalogue.services.get(name)?.service;
    this.used(name, clock.monotonic());
    if (!service || !leadership.leads || targets.hold(service)) return;
    const site = siteOfHost(catalogue.hosts.get(host));
    const awaited = queueHosts.waitingAt(name).filter((each) => siteOfHost(catalogue.hosts.get(each)) === site);
    const isElsewhere = (each: Instance): boolean =>
      isActive(each) && each.site === site && !awaited.includes(each.host);
    // Instances elsewhere count once, or a host with no room would have one more started for it every second.
    const count = awaited.length + Number(instances.ofService(name).some(isElsewhere));
    const isAsleep = targets.isAsleep(service);
    const isFull = targets.of(service).count >= targets.limited(service).replicas.max;
    if (service.replicas.min > 0 || isFull || count <= targets.at(service, site).count) return;
    if (isAsleep) events.announce({ type: 'wake', service: name, site });
    const reason = isAsleep ? 'A client woke it.' : `Clients are waiting on ${host}.`;
    this.#scaling.setCount(name, count, reason, site).catch(events.fault);
  }

  /** A lookup is as good as a connection only where connections are not what is counted. */
  #isIdle(service: Service, ready: readonly Instance[], usedAt: number, now: number): boolean {
    const idleMs = idleSeconds(service) * 1000;
    const areCounted = ready.every(({ id }) => this.#state.connections.of(id) !== undefined);
    const isBrief = areCounted && this.#nameServers.counting !== 'lookups';
    const lookupMs = isBrief ? Math.min(idleMs, AWAKE_AFTER_LOOKUP_MS) : idleMs;
    return now - usedAt >= idleMs && now - (this.#lookedUpAt.get(service.name) ?? -Infinity) >= lookupMs;
  }

  /** Starts the service if it is asleep. */
  wake(name: string, reason: string): void {
    const { catalogue, targets, events } = this.#state;
    if (targets.isAsleep(catalogue.service(name).service)) this.#scaling.scale(name, 1, reason).catch(events.fault);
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
      const isForLookup = (this.#lookedUpAt.get(name) ?? -Infinity) > usedAt;
      if (isHeard && hasJustStarted && isForLookup) this.#lookedUpAt.set(name, now);
      else if (hasJustStarted || !isHeard) this.used(name, now);
      // A slow start is waited for, but one that keeps failing is given up between two tries.
      else if (!isBooting && this.#isIdle(service, ready, usedAt, now))
        this.#scaling.setCount(name, 0, `Unused for ${idleSeconds(service)} s.`).catch(events.fault);
    }
  }
}
