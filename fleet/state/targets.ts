import { isDeepStrictEqual } from 'node:util';
import type { Decision, StoredTarget, Target } from '../../lib/model/decision.ts';
import { DEFAULT_SITE, parseTopic, topicOf } from '../../lib/model/events.ts';
import type { Hold } from '../../lib/model/hold.ts';
import { type Service, withinLimits } from '../../lib/model/service.ts';
import { setOrDelete, sum } from '../../lib/support/counts.ts';
import type { Events } from './events.ts';
import type { Store } from './store/store.ts';
import { withLimitsInForce } from './volumes.ts';

/** How many instances each service should have for each site's clients. */
export class Targets {
  readonly #store: Store;
  readonly #events: Events;
  /** By topic. A hold is on all of a service's topics. */
  readonly #targets: Map<string, StoredTarget>;

  constructor(store: Store, events: Events) {
    this.#store = store;
    this.#events = events;
    this.#targets = store.shared.all('targets');
    events.on('service', ({ name, entry }) => {
      if (!entry) for (const topic of store.catalogue.sites.topicsOf(name)) this.#put(topic, undefined);
    });
  }

  /** The service with the limits that hold for it, which are narrower than its own if it is stateful. */
  limited(service: Service): Service {
    return withLimitsInForce(this.#store.catalogue, service);
  }

  /** As `limited`, for one site's clients. The minimum is over all sites, so one of several may go to zero. */
  limitedAtSite(service: Service): Service {
    const whole = this.limited(service);
    return this.#store.catalogue.sites.isDivided ? { ...whole, replicas: { ...whole.replicas, min: 0 } } : whole;
  }

  /** Returns the target over all sites, within the present limits, which an apply may have changed. */
  of(service: Service): Target {
    const each = this.#store.catalogue.sites.names.map((site) => this.#stored(service, site));
    const count = withinLimits(sum(each.map(({ count }) => count)), this.limited(service));
    return { count, core: each.find(({ core }) => core)?.core, builds: each[0]?.builds };
  }

  /** Returns the target for one site's clients, wherever it is to run. */
  at(service: Service, site: string): Target {
    const { count, core, builds } = this.#stored(service, site);
    return { count: withinLimits(count, this.limitedAtSite(service)), core, builds };
  }

  hold(service: Service): Hold | undefined {
    const hold = this.#targets.get(service.name)?.hold;
    return hold && { kind: hold.kind, count: this.of(service).count, since: hold.since };
  }

  /** A service that is held at zero is not asleep, since no lookup wakes it. */
  isAsleep(service: Service): boolean {
    return service.replicas.min === 0 && this.of(service).count === 0 && !this.hold(service);
  }

  lastDecision(service: string, site: string = DEFAULT_SITE): Decision | undefined {
    return this.#store.history.decisions({ service, site }, 1)[0];
  }

  set(decision: Decision): void {
    const { after: count, core, builds } = decision;
    const last = this.#targets.get(topicOf(decision));
    // A hold keeps the count that was asked for, which applies again if narrowed limits are widened.
    const target = last?.hold ? last : { count, core, builds };
    const isSame =
      last?.count === target.count &&
      isDeepStrictEqual(last.core, target.core) &&
      isDeepStrictEqual(last.builds, target.builds);
    // A command that is given again after a full disk must fail or succeed by its own write.
    if (!isSame || this.#store.isFailing) this.#put(topicOf(decision), target);
    if (!isSame) this.#events.emit('target', decision.service);
  }

  /**
   * Begins a hold with these decisions, one for each site, or ends one if there is no `kind`, and stores that at once.
   */
  setHold(decisions: readonly Decision[], kind: Hold['kind'] | undefined): Promise<void> {
    const changes = decisions.map((decision) => {
      const { after: count, core, builds, time: since } = decision;
      const value: StoredTarget = { count, core, builds, hold: kind && { kind, since } };
      return { kind: 'targets' as const, key: topicOf(decision), value };
    });
    return this.#store.writeShared(changes, () => {
      for (const { key, value } of changes) this.adopt(key, value);
    });
  }

  /** Takes into memory what has been stored already. */
  adopt(topic: string, target: StoredTarget | undefined): void {
    setOrDelete(this.#targets, topic, target);
    this.#events.emit('target', parseTopic(topic).service);
  }

  /** The site's clients now belong to `default`, and so do the instances that they need. */
  forgetSite(site: string): void {
    for (const [topic, { count }] of this.#targets) {
      const { service, site: its } = parseTopic(topic);
      if (its !== site) continue;
      const home = this.#targets.get(service) ?? { count: 0 };
      this.#put(service, { ...home, count: home.count + count });
      this.#put(topic, undefined);
      this.#events.emit('target', service);
    }
  }

  #stored({ name: service }: Service, site: string): StoredTarget {
    return this.#targets.get(topicOf({ service, site })) ?? { count: 0 };
  }

  #put(topic: string, target: StoredTarget | undefined): void {
    setOrDelete(this.#targets, topic, target);
    this.#store.record(() => this.#store.targets.put(topic, target));
  }
}
