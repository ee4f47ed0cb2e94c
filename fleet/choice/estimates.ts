import type { Host } from '../../lib/model/host.ts';
import type { InstanceSpec } from '../../lib/model/instance.ts';
import type { BuildGoal } from '../../lib/model/strategy.ts';
import { type Estimate, estimate, MEASURE_OF } from '../../lib/optimizer/choice/estimate.ts';
import { everySpecOf } from '../instance-spec.ts';
import type { Profiles } from '../profiles/profiles.ts';
import { imageSize, kindOfHost, subjectOf } from '../profiles/subject.ts';
import type { ServiceEntry } from '../store/catalogue.ts';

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
