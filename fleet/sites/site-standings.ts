import type { Target } from '../../model/decision.ts';
import { type Instance, isActive } from '../../model/instance.ts';
import type { Service } from '../../model/service.ts';
import { siteOfHost } from '../../model/site.ts';
import { whyNotOn } from '../../optimizer/host-room.ts';
import type { Candidate } from '../../optimizer/placement.ts';
import { specOn } from '../instance-spec.ts';
import type { FleetParts } from '../reconciler.ts';
import { isInPool, type Standing } from '../roles.ts';
import { type Allotment, allot } from './allot.ts';
import { sum } from './apportion.ts';

/** The part of a service's standing that is at one site. Hosts of other sites do not exist for it. */
export function standingAt(whole: Standing, site: string, target: Target, warm: number): Standing {
  const hostNamed: Standing['hostNamed'] = (name) => {
    const host = whole.hostNamed(name);
    return siteOfHost(host) === site ? host : undefined;
  };
  const instances = whole.instances.filter((instance) => instance.site === site);
  return { ...whole, site, target, warm, instances, hostNamed };
}

export function allotmentsOf(
  service: Service,
  whole: Standing,
  { catalogue, targets }: FleetParts,
  candidatesFor: (standing: Standing) => Candidate[],
  supposed?: { site: string; count: number },
): Allotment[] {
  const { sites } = catalogue;
  const withHosts = new Set([...catalogue.hosts.values()].map(siteOfHost));
  const facts = sites.names.map((site) => {
    // No site is asked for more than the whole service needs, and one more makes its hosts tell their room.
    const standing = standingAt(
      whole,
      site,
      { count: whole.target.count + (supposed?.count ?? 0) + (service.replicas.warm ?? 0) + 1 },
      0,
    );
    const hasHosts = withHosts.has(site);
    const running = standing.instances.filter((instance) => isActive(instance) && hasFuture(instance, standing)).length;
    const free = hasHosts ? sum(candidatesFor(standing).map(({ spare, room }) => spare + room)) : 0;
    const pooled = standing.instances.filter(isInPool).length;
    const wanted = site === supposed?.site ? supposed.count : targets.at(service, site).count;
    return { site, fallbacks: sites.fallbacksOf(site), wanted, holds: running + free, running, pooled, hasHosts };
  });
  return allot(facts, service);
}

/** Whether its host can go on running the service, if not this very instance. */
function hasFuture(instance: Instance, { hostNamed, specs }: Standing): boolean {
  const host = hostNamed(instance.host);
  const spec = specOn(host, specs);
  if (!host || !spec || host.state === 'unreachable' || host.leaving || host.draining) return false;
  return !host.info || whyNotOn(host, host.info, spec) === undefined;
}
