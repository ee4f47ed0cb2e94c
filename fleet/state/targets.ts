import { isDeepStrictEqual } from 'node:util';
import type { Decision, StoredTarget, Target } from '../../lib/model/decision.ts';
import { DEFAULT_SITE, parseTopic, topicOf } from '../../lib/model/events.ts';
import type { Hold } from '../../lib/model/hold.ts';
import { type Service, withinLimits } from '../../lib/model/service.ts';
import { sum } from '../scheduler/allocate.ts';
import type { Store } from './store/store.ts';
import { withLimitsInForce } from './volumes.ts';

/** How many instances each service should have for each site's clients, and the decision that said so. */
export class Targets {
  readonly #store: Store;
  /** By topic. A hold is on all of a service's topics. */
  readonly #targets: Map<string, StoredTarget>;

  readonly #complete: (decision: Decision) => void;

  /** `complete` may add to a decision once its count is in force, and before it is stored. */
  constructor(store: Store, complete: (decision: Decision) => void = () => undefined) {
    this.#complete = complete;
    this.#store = store;
    this.#targets = store.shared.all('targets');
  }

  /** The service with the limits that hold for it, which are narrower than its own if it is stateful. */
  limited(service: Service): Service {
    return withLimitsInForce(this.#store.catalogue, service);
  }

  /** Over all sites, and within the service's limits as they are now, which an apply may have changed since the decision. */
  of(service: Service): Target {
    const { hold: _, ...target } = this.#targets.get(service.name) ?? { count: 0 };
    const { sites } = this.#store.catalogue;
    if (!sites.inUse) return { ...target, count: withinLimits(target.count, this.limited(service)) };
    const each = sites.names.map((site) => this.at(service, site));
    const count = withinLimits(sum(each.map(({ count }) => count)), this.limited(service));
    return { ...target, count, core: each.find(({ core }) => core)?.core };
  }

  /** For one site's clients, wherever it is to run. */
  at(service: Service, site: string): Target {
    if (!this.#store.catalogue.sites.inUse) return this.of(service);
    const { hold: _, ...target } = this.#targets.get(topicOf({ service: service.name, site })) ?? { count: 0 };
    return { ...target, count: Math.min(target.count, this.limited(service).replicas.max) };
  }

  hold(service: Service): Hold | undefined {
    const hold = this.#targets.get(service.name)?.hold;
    return hold && { kind: hold.kind, count: this.of(service).count, since: hold.since };
  }

  /** One that is held at zero is not, since no lookup wakes it. */
  isAsleep(service: Service): boolean {
    return this.of(service).count === 0 && !this.hold(service);
  }

  lastDecision(service: string, site: string = DEFAULT_SITE): Decision | undefined {
    return this.#store.history.decisions({ service, site }, 1)[0];
  }

  /** Returns whether the target has changed. */
  set(decision: Decision): boolean {
    const { after: count, core, builds } = decision;
    const topic = topicOf(decision);
    const last = this.#targets.get(topic);
    // A hold keeps the count that was asked for, which applies again if narrowed limits are widened.
    const target = last?.hold ? last : { count, core, ...(builds && { builds }) };
    this.#targets.set(topic, target);
    this.#complete(decision);
    this.#store.record(() => {
      // Even one that has not changed, since the write of its change may have met a full disk.
      this.#store.targets.set(topic, target);
      this.#store.history.addDecision(decision);
    });
    if (last?.builds !== target.builds && !isDeepStrictEqual(last?.builds, target.builds)) return true;
    return last?.count !== target.count || last.core?.host !== core?.host || last.core?.count !== core?.count;
  }

  /** Begins a hold with these decisions, one for each site, or ends one if there is no `kind`. It is stored at once. */
  setHold(decisions: readonly Decision[], kind: Hold['kind'] | undefined): Promise<void> {
    const targets = decisions.map((decision) => {
      const { after: count, core, builds, time: since } = decision;
      return [topicOf(decision), { count, core, ...(builds && { builds }), hold: kind && { kind, since } }] as const;
    });
    const changes = targets.map(([key, value]) => ({ kind: 'targets' as const, key, value }));
    return this.#store.write(changes, () => {
      for (const [topic, target] of targets) this.#targets.set(topic, target);
      this.#store.record(() => {
        for (const decision of decisions) this.#store.history.addDecision(decision);
      });
    });
  }

  /** Takes into memory what another orchestrator has set. */
  adopt(topic: string, target: StoredTarget | undefined): void {
    if (target) this.#targets.set(topic, target);
    else this.#targets.delete(topic);
  }

  forget(service: string): void {
    for (const site of this.#store.catalogue.sites.names) this.#delete(topicOf({ service, site }));
  }

  /** Its clients now belong to `default`, and so do the instances that they need. */
  forgetSite(site: string): void {
    for (const [topic, { count }] of this.#targets) {
      const { service, site: its } = parseTopic(topic);
      if (its !== site) continue;
      const home = this.#targets.get(service) ?? { count: 0 };
      const target = { ...home, count: home.count + count };
      this.#targets.set(service, target);
      this.#store.record(() => this.#store.targets.set(service, target));
      this.#delete(topic);
    }
  }

  #delete(topic: string): void {
    this.#targets.delete(topic);
    this.#store.record(() => this.#store.targets.delete(topic));
  }
}
