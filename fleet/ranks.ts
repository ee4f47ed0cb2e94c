import { rankByEstimate } from '../lib/optimizer/choice/estimate.ts';
import { EMPTIEST_FIRST, FULLEST_FIRST, rankByFree } from '../lib/optimizer/ranking.ts';
import type { Ranker } from './candidates.ts';
import { estimatorFor } from './choice/estimates.ts';
import type { Fleet } from './fleet.ts';
import { inForce } from './rollout/in-force.ts';

/** Gives each placement strategy the facts that it goes by. */
export class Ranks {
  readonly #fleet: Pick<Fleet, 'book' | 'profiles' | 'store'>;

  constructor(fleet: Pick<Fleet, 'book' | 'profiles' | 'store'>) {
    this.#fleet = fleet;
  }

  /** Undefined if the service is only spread over its hosts. */
  of(service: string): Ranker | undefined {
    const { book, profiles, store } = this.#fleet;
    const stored = store.catalogue.services.get(service);
    const entry = stored && inForce(stored);
    if (entry?.service.goal && !entry.service.placement) {
      const estimator = estimatorFor(entry, entry.service.goal, profiles);
      return (host, spec) => rankByEstimate(estimator(host, spec));
    }
    switch (entry?.service.placement) {
      case 'fewest':
        return () => EMPTIEST_FIRST;
      case 'pack':
        return () => FULLEST_FIRST;
      case 'most-free':
        return (host, spec) => rankByFree(host, book.onHost(host.name), spec);
      case 'image-present':
        return (host, spec) => ({ base: profiles.hasImage(host.name, spec) ? 0 : 1, each: 0 });
      default:
        return undefined;
    }
  }
}
