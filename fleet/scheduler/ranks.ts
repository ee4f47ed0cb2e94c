import type { Host } from '../../lib/model/host.ts';
import type { InstanceSpec } from '../../lib/model/instance.ts';
import type { BuildGoal } from '../../lib/model/strategy.ts';
import { type Estimate, estimate, MEASURE_OF, rankByEstimate } from '../../lib/optimizer/choice/estimate.ts';
import { EMPTIEST_FIRST, FULLEST_FIRST, rankByFree } from '../../lib/optimizer/ranking.ts';
import type { Profiles } from '../hosts/profiler.ts';
import type { Fleet } from '../index.ts';
import type { ServiceEntry } from '../state/catalogue.ts';
import { imageSize, kindOfHost, subjectOf } from '../state/profile-keys.ts';
import { inForce } from '../state/revisions.ts';
import { everySpecOf } from '../state/specs.ts';
import type { Ranker } from './candidates.ts';

export type Estimator = (host: Host | undefined, spec: InstanceSpec) => Estimate;

/** What a service's builds would cost on each host, by its goal. */
export function estimatorFor(entry: ServiceEntry, goal: BuildGoal, profiles: Profiles): Estimator {
  const { ledger, notes } = profiles;
  return (host, spec) => {
    const subject = subjectOf(spec);
    const kind = host?.info ? kindOfHost(host.info, spec.runtime) : '';
    // Two builds of one program differ only in their setup, which is then the very thing to measure.
    const hasTwin = everySpecOf(entry).some(
      (other) => other.build !== spec.build && subjectOf(other).program === subject.program,
    );
    const figure = ledger.figure(subject, kind, MEASURE_OF[goal], hasTwin);
    if (goal !== 'fastest-start' || !host?.info || profiles.hasImage(host.name, spec))
      return estimate(goal, { figure });
    const speed = notes.speed(host.name) ?? notes.usualSpeed();
    const missing = { size: imageSize(entry, spec, host.info), speed, pull: ledger.figure(subject, kind, 'pull') };
    return estimate(goal, { figure, missing });
  };
}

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
