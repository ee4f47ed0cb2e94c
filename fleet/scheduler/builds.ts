import type { BuildShare } from '../../lib/model/decision.ts';
import { type InstanceSpec, isActive } from '../../lib/model/instance.ts';
import type { Service } from '../../lib/model/service.ts';
import type { Option } from '../../lib/optimizer/choice/board.ts';
import type { Candidate } from '../../lib/optimizer/placement.ts';
import type { Estimator } from './ranks.ts';
import { isWanted, type Standing } from './service-state.ts';

export interface Facts {
  standing: Standing;
  /** The shares in force, if there are any. */
  shares: readonly BuildShare[] | undefined;
  estimator: Estimator;
  candidatesFor(standing: Standing): Candidate[];
}

export function optionFor(spec: InstanceSpec, { standing, shares, estimator, candidatesFor }: Facts): Option {
  const { build, release } = spec;
  const { instances, hostNamed, target } = standing;
  // One of an older release keeps its build's place, so that an update is no reason to change builds.
  const active = instances.filter(
    (each) => each.build === build && isActive(each) && isWanted({ ...each, release }, [spec], hostNamed(each.host)),
  );
  const share = shares?.reduce((sum, each) => sum + (each.build === build ? each.count : 0), 0);
  const running = Math.min(active.length, share ?? Infinity);
  // A count beyond what it has makes hosts tell their room, also to a build that could only replace others.
  const asked = {
    ...standing,
    specs: [spec],
    warm: 0,
    target: { count: target.count + instances.length, core: target.core },
  };
  const hosts = candidatesFor(asked).map((host) => ({ ...host, estimate: estimator(hostNamed(host.name), spec) }));
  const spare = hosts.reduce((sum, host) => sum + host.spare, active.length - running);
  const where = active.map(({ host }) => estimator(hostNamed(host), spec)).sort((a, b) => a.value - b.value);
  const estimate = where[where.length >> 1] ?? hosts.find(({ room }) => room > 0)?.estimate;
  return { build, running, spare, hosts, estimate: estimate ?? estimator(undefined, spec) };
}

/** None where its host is at another site, or has left the fleet. */
export function baseAt(
  { base, replicas }: Service,
  standing: Standing,
  all: readonly Standing[],
): BuildShare | undefined {
  const core = all.find(({ target }) => target.core)?.target.core;
  const host = base?.host ?? core?.host;
  if (!base || (host !== undefined && !standing.hostNamed(host))) return undefined;
  return { build: base.build, count: base.count ?? core?.count ?? replicas.min, ...(host && { host }) };
}
