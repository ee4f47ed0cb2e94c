import { z } from 'zod';
import { capacityPerInterval, isCpu } from './units.ts';

const CAPACITY_RULE =
  'must be a positive number of requests per interval, a rate such as 200/s, or CPU such as 0.6 cpu';

export const capacitySchema = z
  .union([z.number(), z.string()], CAPACITY_RULE)
  .refine((capacity) => capacityPerInterval(capacity, 1) > 0, CAPACITY_RULE);
type Capacity = z.output<typeof capacitySchema>;

/** The fields of a service that say how much its instances serve. */
export interface Rated {
  capacity?: Capacity;
  use?: string | string[] | Record<string, number>;
  builds?: Record<string, { capacity?: Capacity }>;
  goal?: string;
  base?: { build: string };
}

/** One build of a fixed mix. `traffic` is its share of the clients, from 0 to 1. */
export interface MixShare {
  build: string;
  traffic: number;
  capacity: number;
}

// 0.8 × 100 / 20 must not cost a fifth instance.
export const ROUNDING_NOISE = 1e-9;

/** Whether the service's demand is the millicores that its instances use, whatever the interval. */
export function scalesOnCpu({ capacity }: Pick<Rated, 'capacity'>): boolean {
  return capacity !== undefined && isCpu(capacity);
}

/** Whether the service states no capacity, so that its count follows its load. */
export function learns({ capacity }: Pick<Rated, 'capacity'>): boolean {
  return capacity === undefined;
}

export function isMix(use: Rated['use']): use is Record<string, number> {
  return typeof use === 'object' && !Array.isArray(use);
}

/** Returns the builds that `use` names. Without `use`, that is all of them for a goal, and otherwise the first. */
export function buildsToChoose({ use, builds = {}, goal }: Omit<Rated, 'capacity'>): string[] {
  return isMix(use) ? Object.keys(use) : [use ?? Object.keys(builds).slice(0, goal ? undefined : 1)].flat();
}

export function namesInUse(service: Omit<Rated, 'capacity'>): string[] {
  const names = buildsToChoose(service);
  return service.base && !names.includes(service.base.build) ? [...names, service.base.build] : names;
}

export function hasOwnCapacities({ builds }: Rated): boolean {
  for (const name in builds) if (builds[name]?.capacity !== undefined) return true;
  return false;
}

// Every instance of a service that learns counts the same. That serves to compare them, but is no figure of demand.
const ALIKE = 1;

/** Returns what one instance of the build serves in an interval of that many seconds. */
export function buildCapacity(service: Rated, build: string, interval: number): number {
  return capacityPerInterval(service.builds?.[build]?.capacity ?? service.capacity ?? ALIKE, interval);
}

/**
 * Returns the service for demand that is counted in steps of `to` seconds. A capacity that is a plain number counts for
 * the fleet's interval, `from`, so it is converted. A rate and CPU hold at any step.
 */
export function atStep<Sized extends Rated>(service: Sized, from: number, to: number): Sized {
  if (from === to) return service;
  const convert = <Part extends { capacity?: Capacity }>(part: Part): Part =>
    typeof part.capacity === 'number' ? { ...part, capacity: (part.capacity * to) / from } : part;
  const builds = Object.entries(service.builds ?? {}).map(([name, build]) => [name, convert(build)]);
  return { ...convert(service), builds: Object.fromEntries(builds) };
}

/** Returns only the fields that decide an instance's capacity. */
export function ratingOf(service: Rated): Pick<Rated, 'capacity' | 'use' | 'builds'> {
  const { capacity, use, builds = {} } = service;
  if (!hasOwnCapacities(service)) return { capacity };
  const names = namesInUse(service);
  const own = names.map((name) => [name, { capacity: builds[name]?.capacity }]);
  return { capacity, use: isMix(use) ? use : names, builds: Object.fromEntries(own) };
}

/** Returns the builds of a mix, the largest share first. It is empty unless `use` is a mix. */
export function mixOf(service: Rated, interval: number): MixShare[] {
  const shares = isMix(service.use) ? Object.entries(service.use) : [];
  const total = shares.reduce((sum, [, share]) => sum + share, 0);
  return shares
    .map(([build, share]) => ({ build, traffic: share / total, capacity: buildCapacity(service, build, interval) }))
    .sort((a, b) => b.traffic - a.traffic);
}

/**
 * Returns one instance's capacity for sizing: the mean over a mix, or the least of a list, since hosts choose from it.
 */
export function instanceCapacity(service: Rated, interval: number): number {
  if (!hasOwnCapacities(service)) return capacityPerInterval(service.capacity ?? ALIKE, interval);
  if (!isMix(service.use))
    return Math.min(...namesInUse(service).map((name) => buildCapacity(service, name, interval)));
  return 1 / mixOf(service, interval).reduce((sum, { traffic, capacity }) => sum + traffic / capacity, 0);
}

/** As `instanceCapacity`, to compare with demand. It is undefined for a service that learns. */
export function statedCapacity(service: Rated, interval: number): number | undefined {
  return learns(service) ? undefined : instanceCapacity(service, interval);
}

/** Returns the fewest instances with which each build of a mix can serve its own share of `load`. */
export function instancesForMix(mix: readonly MixShare[], load: number): number {
  const needs = mix.map(({ traffic, capacity }) =>
    Math.max(Math.ceil((load * traffic) / capacity - ROUNDING_NOISE), 1),
  );
  return needs.reduce((sum, need) => sum + need, 0);
}

/** Splits a count over a mix. Each instance goes to the build that would be overloaded first, so growth moves none. */
export function apportionMix(mix: readonly MixShare[], count: number): number[] {
  const counts = mix.map(() => 0);
  for (let given = 0; given < count; given++) {
    const bearable = mix.map(({ traffic, capacity }, at) => (Number(counts[at]) * capacity) / traffic);
    const at = bearable.indexOf(Math.min(...bearable));
    counts[at] = Number(counts[at]) + 1;
  }
  return counts;
}
