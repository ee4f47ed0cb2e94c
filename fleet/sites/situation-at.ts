import type { Decision } from '../../lib/model/decision.ts';
import { DEFAULT_SITE, topicOf } from '../../lib/model/events.ts';
import type { Service } from '../../lib/model/service.ts';
import { siteOfHost } from '../../lib/model/site.ts';
import type { AtSite, Situation } from '../../lib/optimizer/decide.ts';
import type { Fleet } from '../index.ts';
import { type Allotment, keptBy, lentBy, sum } from '../scheduler/allocate.ts';

/** Narrows a service's situation to one site's clients. The minimum is the whole service's, so a site may go to zero. */
export function situationAt(fleet: Fleet, service: Service, site: string, whole: Situation): Situation {
  const { targets, planner, reconciler, sampler, hosts, store } = fleet;
  const { name, replicas } = service;
  const topic = topicOf({ service: name, site });
  const others = store.catalogue.sites.names.filter((other) => other !== site);
  const { ready = 0, isShared = false } = reconciler.routing.flows(name).get(site) ?? {};
  const atSite: AtSite = {
    isShared,
    keepsAwake: replicas.min === 0 && others.every((other) => targets.at(service, other).count === 0),
    has: (host) => (hosts.get(host) ? siteOfHost(hosts.get(host)) : DEFAULT_SITE) === site,
    allot(count) {
      const all = planner.allotments(name, { site, count }) ?? [];
      const own = all.find((each) => each.site === site);
      return own ? { count: own.count, remarks: describeAllotment(own, all, count, service) } : { count, remarks: [] };
    },
  };
  return {
    ...whole,
    service: { ...service, replicas: { ...replicas, min: 0 } },
    site,
    atSite,
    current: targets.at(service, site).count,
    ready,
    demand: sampler.demand(topic),
    unbacked: sampler.unbacked(topic),
    hostsFor: (target) => planner.candidates(name, target, site),
  };
}

function describeAllotment(own: Allotment, all: readonly Allotment[], wanted: number, { replicas }: Service): string[] {
  const { site, granted, away } = own;
  const places = Object.entries(away).map(([other, there]) => `${there} at ${other}`);
  const atHome = granted - sum(Object.values(away));
  const lent = lentBy(own, all);
  const kept = keptBy(own, all);
  const sentences = [
    granted < wanted && `The maximum of ${replicas.max} over all sites leaves it ${granted}.`,
    places.length > 0 && `The hosts of ${site} can hold ${atHome || 'none'}, so it runs ${places.join(' and ')}.`,
    lent > 0 && `Also runs ${lent} for other sites.`,
    kept > 0 && `The minimum of ${replicas.min} over all sites keeps ${kept} more here.`,
  ];
  return sentences.filter((sentence) => sentence !== false);
}

export function withRuns({ planner }: Fleet, decision: Decision): Decision {
  const { service, site, before, after } = decision;
  const allotments = before === after ? undefined : planner.allotments(service, { site, count: after });
  const runs = allotments?.find((each) => each.site === site)?.count ?? after;
  return runs === after ? decision : { ...decision, runs };
}
