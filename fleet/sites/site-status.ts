import { topicOf } from '../../lib/model/events.ts';
import type { Service } from '../../lib/model/service.ts';
import type { ServiceAtSite } from '../../lib/model/site.ts';
import type { Fleet } from '../index.ts';

/** Undefined in a fleet without sites. */
export function serviceAtSites(
  { planner, reconciler, targets, sampler }: Fleet,
  service: Service,
): ServiceAtSite[] | undefined {
  const { name } = service;
  const allotments = planner.allotments(name);
  const served = allotments ? reconciler.served(name) : [];
  return allotments?.map(({ site, count, away }) => {
    const topic = topicOf({ service: name, site });
    return {
      site,
      wanted: targets.at(service, site).count,
      away,
      desired: count,
      ready: served.filter((instance) => instance.site === site && instance.state === 'ready').length,
      servedBy: reconciler.routing.shares(name, site),
      stale: sampler.isStale(topic),
      counts: sampler.counts(topic),
      decision: targets.lastDecision(name, site),
    };
  });
}
