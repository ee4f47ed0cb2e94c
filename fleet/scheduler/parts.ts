import { apportionMix, buildCapacity, isMix, mixOf } from '../../lib/model/capacity.ts';
import { type BuildShare, type CorePin, fitShares, type Target } from '../../lib/model/decision.ts';
import type { Host } from '../../lib/model/host.ts';
import type { Instance, InstanceSpec } from '../../lib/model/instance.ts';
import { sum } from '../../lib/support/counts.ts';
import { type ServiceEntry, specOfBuild, specsOf } from '../state/index.ts';
import { isWanted, type ServiceState } from './service-state.ts';

/** The portion of a target that runs one build, or one list of builds. */
export interface Part {
  specs: readonly InstanceSpec[];
  target: Target;
  warm: number;
  /** The capacity of one instance, per interval. */
  capacity: number;
  /** The part's share of the clients, where a mix fixes that. */
  traffic?: number;
  /** The count that this part shrinks to while an earlier part lacks room. */
  least?: number;
}

/** A target whose instances differ, as in a mix of builds or a rollout. */
export interface Split {
  /** In the order in which they get room. */
  parts: Part[];
  /** The ready capacity that no removal may go below. */
  floor: number;
  capacityOf(instance: Instance): number;
}

type Wanted = Pick<ServiceState, 'target' | 'warm'>;

function partOf(entry: ServiceEntry, builds: string[], target: Target, interval: number): Part {
  const capacity = Math.min(...builds.map((build) => buildCapacity(entry.service, build, interval)));
  return { specs: builds.map((build) => specOfBuild(entry, build)), target, warm: 0, capacity };
}

/** The core's base is filled from the first parts. The others still go there last. */
function spreadCore(parts: Part[], core: CorePin | undefined): Part[] {
  let left = core?.count ?? 0;
  return parts.map((part) => {
    if (!core || part.target.core) return part;
    const count = Math.min(left, part.target.count);
    left -= count;
    return { ...part, target: { ...part.target, core: { host: core.host, count } } };
  });
}

function chosenParts(entry: ServiceEntry, shares: BuildShare[], { target, warm }: Wanted, interval: number): Part[] {
  const { count, core } = target;
  const parts = [...Map.groupBy(fitShares(shares, count), ({ build }) => build)].flatMap(([build, ofBuild]) => {
    const byHost = Map.groupBy(ofBuild, ({ host }) => host);
    const countOn = (host: string | undefined): number => sum((byHost.get(host) ?? []).map(({ count }) => count));
    const targets = [...byHost.keys()].flatMap((host): Target[] =>
      host === undefined ? [] : [{ count: countOn(host), core: { host, count: countOn(host) } }],
    );
    const [first = { count: 0 }, ...others] = targets;
    const all = [{ ...first, count: first.count + countOn(undefined) }, ...others];
    return all.map((target) => partOf(entry, [build], target, interval));
  });
  const host = shares.find((share) => share.host)?.host;
  // The last part is the one that grows, so the pool is of its build.
  return spreadCore(parts, host ? { host, count: 0 } : core).map((part, at) =>
    at === parts.length - 1 ? { ...part, warm } : part,
  );
}

function mixedParts(entry: ServiceEntry, { target: { count, core }, warm }: Wanted, interval: number): Part[] {
  const mix = mixOf(entry.service, interval);
  const counts = apportionMix(mix, count);
  const withPool = apportionMix(mix, count + warm);
  const parts = mix.map(({ build, traffic }, at) => ({
    ...partOf(entry, [build], { count: Number(counts[at]) }, interval),
    warm: Number(withPool[at]) - Number(counts[at]),
    traffic,
  }));
  return spreadCore(parts, core);
}

/**
 * Splits a target by the decision's builds, unless an apply has since removed one of them; or else by the service's
 * `use`.
 */
export function partsOf(entry: ServiceEntry, wanted: Wanted, interval: number): Part[] {
  const { service } = entry;
  const { builds, ...plain } = wanted.target;
  if (builds?.length && builds.every(({ build }) => Object.hasOwn(service.builds, build))) {
    return chosenParts(entry, builds, wanted, interval);
  }
  if (isMix(service.use)) return mixedParts(entry, wanted, interval);
  const names = specsOf(entry).map(({ build }) => build);
  return [{ ...partOf(entry, names, plain, interval), warm: wanted.warm }];
}

export function capacityOfParts(parts: readonly Part[]): number {
  return parts.reduce((sum, { target, capacity }) => sum + target.count * capacity, 0);
}

/** Returns the part that an instance counts for. An instance with none serves only until it is replaced. */
export function partFor(instance: Instance, parts: readonly Part[], host: Host | undefined): Part | undefined {
  const wanting = parts.filter(({ specs }) => isWanted(instance, specs, host));
  const atHome = wanting.find(
    ({ specs, target: { core } }) => core?.host === instance.host && core.count > 0 && specs.length === 1,
  );
  return atHome ?? wanting[0];
}
