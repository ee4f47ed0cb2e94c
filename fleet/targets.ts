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

  set(decision: Decision): void {
    const target = { count: decision.after, core: decision.core };
    this.#targets.set(decision.service, target);
    this.#store.record(() => {
      this.#store.targets.set(decision.service, target);
      this.#store.history.addDecision(decision);
    });
  }

  forget(service: string): void {
    this.#targets.delete(service);
    this.#store.record(() => this.#store.targets.delete(service));
  }
}
