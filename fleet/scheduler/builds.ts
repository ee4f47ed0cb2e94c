import { isDeepStrictEqual } from 'node:util';
import { buildsToChoose } from '../../lib/model/capacity.ts';
import type { BuildShare, Target } from '../../lib/model/decision.ts';
import { type InstanceSpec, isActive } from '../../lib/model/instance.ts';
import type { Service } from '../../lib/model/service.ts';
import type { Choice } from '../../lib/optimizer/choice/choose.ts';
import { choose } from '../../lib/optimizer/choice/choose.ts';
import type { BuildOption } from '../../lib/optimizer/choice/counts.ts';
import type { ServiceEntry } from '../state/index.ts';
import { inForce, specsOf } from '../state/index.ts';
import type { ServiceContext } from './context.ts';
import type { Estimator } from './ranks.ts';
import { estimatorFor } from './ranks.ts';
import { isWanted, type ServiceState, siteOf } from './service-state.ts';

/** What a goal is told of one build. `shares` are those in force, if there are any. */
function optionFor(
  { snapshot, now, candidatesFor }: ServiceContext,
  scope: ServiceState,
  spec: InstanceSpec,
  shares: readonly BuildShare[] | undefined,
  estimator: Estimator,
): BuildOption {
  const { build, release } = spec;
  const { instances, hostNamed, target } = scope;
  // An instance of an older release keeps its build's place, so that an update is no reason to change builds.
  const active = instances.filter(
    (each) => each.build === build && isActive(each) && isWanted({ ...each, release }, [spec], hostNamed(each.host)),
  );
  const share = shares?.reduce((sum, each) => sum + (each.build === build ? each.count : 0), 0);
  const running = Math.min(active.length, share ?? Infinity);
  // Hosts are asked for their room only while instances are missing, so this asks for more than the build has.
  const probe = { count: target.count + instances.length, core: target.core };
  const asked = { ...scope, specs: [spec], warm: 0, target: probe };
  const hosts = candidatesFor(asked).map((host) => ({ ...host, estimate: estimator(hostNamed(host.name), spec) }));
  const spare = hosts.reduce((sum, host) => sum + host.spare, active.length - running);
  const where = active.map(({ host }) => estimator(hostNamed(host), spec)).sort((a, b) => a.value - b.value);
  const estimate = where[where.length >> 1] ?? hosts.find(({ room }) => room > 0)?.estimate;
  const hasFailed = snapshot.failures.isAvoided(spec, now);
  return { build, running, spare, hosts, hasFailed, estimate: estimate ?? estimator(undefined, spec) };
}

/** Returns the service's base, unless its host is at another site or has left the fleet. */
function baseAt(
  { base, replicas }: Service,
  scope: ServiceState,
  all: readonly ServiceState[],
): BuildShare | undefined {
  const core = all.find(({ target }) => target.core)?.target.core;
  const host = base?.host ?? core?.host;
  if (!base || (host !== undefined && !scope.hostNamed(host))) return undefined;
  return { build: base.build, count: base.count ?? core?.count ?? replicas.min, ...(host && { host }) };
}

/** The builds that a goal has chosen for one site's target. */
export interface SiteChoice extends Partial<Choice> {
  /** The choice is made again if either of these has changed, or is missing. */
  entry?: ServiceEntry;
  target?: Target;
}

/**
 * Chooses each site's builds by the service's goal. This is part of planning, so that every count gets builds, whether
 * it came from a forecast, a pin, the service's limits or another site.
 */
export function chooseBuilds(
  context: ServiceContext,
  scopes: readonly ServiceState[],
  earlier: ReadonlyMap<string, SiteChoice> | undefined,
): Map<string, SiteChoice> | undefined {
  const { snapshot, now } = context;
  const entry = context.entry && inForce(context.entry);
  const goal = entry?.service.goal;
  if (!goal) return undefined;
  if (!snapshot.hosts.settled) return new Map(earlier);

  const chooseFor = (scope: ServiceState, last: SiteChoice | undefined): SiteChoice => {
    const { count } = scope.target;
    const target = { count, core: scope.target.core };
    if (last?.entry === entry && isDeepStrictEqual(last.target, target)) return last;
    const base = baseAt(entry.service, scope, scopes);
    const core = base?.host ? { host: base.host, count: base.count } : target.core;
    const estimator = estimatorFor(entry, goal, snapshot);
    const asked = { ...scope, target: { count, core } };
    const options = specsOf(entry).map((spec) => optionFor(context, asked, spec, last?.shares, estimator));
    const question = { goal, count, builds: buildsToChoose(entry.service), options, base, core: core?.host, now };
    return { ...choose(last?.state, question), entry, target };
  };
  return new Map(scopes.map((scope) => [siteOf(scope), chooseFor(scope, earlier?.get(siteOf(scope)))]));
}
