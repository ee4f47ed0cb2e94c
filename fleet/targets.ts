import type { Decision, Target } from '../model/decision.ts';
import { DEFAULT_SITE } from '../model/events.ts';
import { type Service, withinLimits } from '../model/service.ts';
import type { Store } from './store/store.ts';

/** How many instances each service should have, and the decision that said so. */
export class Targets {
  readonly #store: Store;
  readonly #targets: Map<string, Target>;

  constructor(store: Store) {
    this.#store = store;
    this.#targets = store.targets.all();
  }

  /** Within the service's limits as they are now, which an apply may have changed since the decision. */
  of(service: Service): Target {
    const target = this.#targets.get(service.name);
    return { ...target, count: withinLimits(target?.count ?? 0, service) };
  }

  isAsleep(service: Service): boolean {
    return this.of(service).count === 0;
  }

  lastDecision(service: string): Decision | undefined {
    return this.#store.history.decisions({ service, site: DEFAULT_SITE }, 1)[0];
  }

  /** Returns whether the target has changed. */
  set(decision: Decision): boolean {
    const { service, after: count, core } = decision;
    const last = this.#targets.get(service);
    this.#targets.set(service, { count, core });
    this.#store.record(() => {
      // Even one that has not changed, since the write of its change may have met a full disk.
      this.#store.targets.set(service, { count, core });
      this.#store.history.addDecision(decision);
    });
    return last?.count !== count || last.core?.host !== core?.host || last.core?.count !== core?.count;
  }

  forget(service: string): void {
    this.#targets.delete(service);
    this.#store.record(() => this.#store.targets.delete(service));
  }
}
