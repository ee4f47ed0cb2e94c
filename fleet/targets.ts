import type { Decision, StoredTarget, Target } from '../model/decision.ts';
import { DEFAULT_SITE } from '../model/events.ts';
import type { Hold } from '../model/hold.ts';
import { type Service, withinLimits } from '../model/service.ts';
import type { Store } from './store/store.ts';

/** How many instances each service should have, and the decision that said so. */
export class Targets {
  readonly #store: Store;
  readonly #targets: Map<string, StoredTarget>;

  constructor(store: Store) {
    this.#store = store;
    this.#targets = store.targets.all();
  }

  /** Within the service's limits as they are now, which an apply may have changed since the decision. */
  of(service: Service): Target {
    const { hold: _, ...target } = this.#targets.get(service.name) ?? { count: 0 };
    return { ...target, count: withinLimits(target.count, service) };
  }

  hold(service: Service): Hold | undefined {
    const hold = this.#targets.get(service.name)?.hold;
    return hold && { kind: hold.kind, count: this.of(service).count, since: hold.since };
  }

  /** One that is held at zero is not, since no lookup wakes it. */
  isAsleep(service: Service): boolean {
    return this.of(service).count === 0 && !this.hold(service);
  }

  lastDecision(service: string): Decision | undefined {
    return this.#store.history.decisions({ service, site: DEFAULT_SITE }, 1)[0];
  }

  /** Returns whether the target has changed. */
  set(decision: Decision): boolean {
    const { service, after: count, core } = decision;
    const last = this.#targets.get(service);
    // A hold keeps the count that was asked for, which applies again if narrowed limits are widened.
    const target = last?.hold ? last : { count, core };
    this.#targets.set(service, target);
    this.#store.record(() => {
      // Even one that has not changed, since the write of its change may have met a full disk.
      this.#store.targets.set(service, target);
      this.#store.history.addDecision(decision);
    });
    return last?.count !== target.count || last.core?.host !== core?.host || last.core?.count !== core?.count;
  }

  /** Begins a hold with this decision, or ends one if there is no `kind`. It is stored when this returns. */
  setHold(decision: Decision, kind: Hold['kind'] | undefined): void {
    const { service, after: count, core, time: since } = decision;
    const target = { count, core, hold: kind && { kind, since } };
    this.#store.writeNow(() => {
      this.#store.targets.set(service, target);
      this.#store.history.addDecision(decision);
    });
    this.#targets.set(service, target);
  }

  forget(service: string): void {
    this.#targets.delete(service);
    this.#store.record(() => this.#store.targets.delete(service));
  }
}
