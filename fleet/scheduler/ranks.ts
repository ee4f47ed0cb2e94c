import type { Host } from '../../lib/model/host.ts';
import type { InstanceSpec } from '../../lib/model/instance.ts';
import type { Service } from '../../lib/model/service.ts';
import type { BuildGoal } from '../../lib/model/strategy.ts';
import { type Estimate, estimate, MEASURE_OF, rankByEstimate } from '../../lib/optimizer/choice/estimate.ts';
import { EMPTIEST_FIRST, FULLEST_FIRST, rankByFree } from '../../lib/optimizer/ranking.ts';
import { everySpecOf, hasImage, imageSize, kindOfHost, profileKeyOf, type ServiceEntry } from '../state/index.ts';
import type { Ranker } from './candidates.ts';
import type { ClusterSnapshot, Occupancy } from './snapshot.ts';

export type Estimator = (host: Host | undefined, spec: InstanceSpec) => Estimate;

/** What a service's builds would cost on each host, by its goal. */
export function estimatorFor(entry: ServiceEntry, goal: BuildGoal, snapshot: ClusterSnapshot): Estimator {
  const { profiles, hostNotes: notes } = snapshot;
  return (host, spec) => {
    const profile = profileKeyOf(spec);
    const kind = host?.info ? kindOfHost(host.info, spec.runtime) : '';
    // Two builds of one program differ only in their setup, which is then the very thing to measure.
    const hasTwin = everySpecOf(entry).some(
      (other) => other.build !== spec.build && profileKeyOf(other).program === profile.program,
    );
    const figure = profiles.figure(profile, kind, MEASURE_OF[goal], hasTwin);
    if (goal !== 'fastest-start' || !host?.info || hasImage(snapshot, host.name, spec))
      return estimate(goal, { figure });
    const speed = notes.speed(host.name) ?? notes.usualSpeed();
    const missing = { size: imageSize(entry, spec, host.info), speed, pull: profiles.figure(profile, kind, 'pull') };
    return estimate(goal, { figure, missing });
  };
}

/** Whether neither a strategy nor a goal orders the service's hosts. */
export function isSpread({ goal, placement }: Service): boolean {
  return placement ? placement === 'spread' : !goal;
}

/** Ranks hosts by the service's placement strategy. Undefined if the service is only spread over them. */
export function rankerFor(entry: ServiceEntry, snapshot: ClusterSnapshot, occupancy: Occupancy): Ranker | undefined {
  const { goal, placement } = entry.service;
  if (goal && !placement) {
    const estimator = estimatorFor(entry, goal, snapshot);
    return (host, spec) => rankByEstimate(estimator(host, spec));
  }
  switch (placement) {
    case 'fewest':
      return () => EMPTIEST_FIRST;
    case 'pack':
      return () => FULLEST_FIRST;
    case 'most-free':
      return (host, spec) => rankByFree(host, occupancy.residents(host.name), spec);
    case 'image-present':
      return (host, spec) => ({ base: hasImage(snapshot, host.name, spec) ? 0 : 1, each: 0 });
    default:
      return undefined;
  }
}
