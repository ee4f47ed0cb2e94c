import { DEFAULT_SITE, parseTopic } from '../lib/model/events.ts';
import type { Situation } from '../lib/optimizer/decide.ts';
import type { Fleet } from './index.ts';
import { sizedAs } from './state/revisions.ts';
import { situationAt } from './sites/situation-at.ts';

/** The facts that the optimizer decides on, for one service at one site. */
export function situationOf(fleet: Fleet, topic: string): Situation {
  const { service: name, site } = parseTopic(topic);
  const { sites } = fleet.store.catalogue;
  const entry = fleet.service(site === DEFAULT_SITE || sites.inUse ? name : topic);
  const service = fleet.targets.limited(sizedAs(entry, fleet.interval));
  const whole: Situation = {
    service,
    site,
    interval: fleet.interval,
    current: fleet.targets.of(service).count,
    ready: fleet.reconciler.served(name).filter(({ state }) => state === 'ready').length,
    asleep: fleet.targets.isAsleep(service),
    held: fleet.targets.hold(service) !== undefined,
    demand: fleet.sampler.demand(name),
    unbacked: fleet.sampler.unbacked(name),
    hostsFor: (target) => fleet.planner.candidates(name, target),
  };
  return sites.inUse ? situationAt(fleet, service, sites.named(site), whole) : whole;
}
