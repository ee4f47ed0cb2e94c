import { type Service, warmBeside, withinLimits } from '../../lib/model/service.ts';
import { sum } from '../../lib/support/counts.ts';

/** Whole shares of `total`, by largest remainder. While there is enough, each weight above zero gets one first. */
export function apportion(total: number, weights: readonly number[]): number[] {
  const claims = weights.filter((weight) => weight > 0).length;
  if (claims === 0) return weights.map(() => 0);
  const firsts = weights.map((weight) => (weight > 0 && total >= claims ? 1 : 0));
  const beyond = weights.map((weight, at) => Math.max(weight - (firsts[at] ?? 0), 0));
  const rest = sum(beyond) > 0 && total <= sum(weights) ? beyond : weights;
  const [left, whole] = [total - sum(firsts), sum(rest)];
  const exact = rest.map((weight, at) => (firsts[at] ?? 0) + (left * weight) / whole);
  const spare = total - sum(exact.map(Math.floor));
  const raised = [...exact.entries()].sort(([, a], [, b]) => (b % 1) - (a % 1)).slice(0, spare);
  return exact.map((share, at) => Math.floor(share) + (raised.some(([place]) => place === at) ? 1 : 0));
}

/** What one service needs and has at one site, in counts of instances. */
export interface SiteFacts {
  site: string;
  fallbacks: readonly string[];
  /** What was decided for its clients. */
  wanted: number;
  /** The most that its hosts could run. */
  holds: number;
  /** Starting or ready there now, and warm. */
  running: number;
  pooled: number;
  hasHosts: boolean;
}

export interface SiteAllocation {
  site: string;
  /**
   * The instances for its clients, wherever they run: as many as they want, unless the service's maximum leaves less.
   */
  granted: number;
  /** The part of that which other sites run, by site. */
  away: Record<string, number>;
  /** How many its own hosts run, for any site's clients, and how many they keep warm. */
  count: number;
  warm: number;
}

/** A site while instances are being allocated. */
type Draft = SiteFacts & SiteAllocation;

function roomAt({ holds, count, warm }: Draft): number {
  return Math.max(holds - count - warm, 0);
}

/** Turns what each site's clients need into what each site's hosts run, within limits that hold over all sites. */
export function allocate(sites: readonly SiteFacts[], service: Pick<Service, 'replicas'>): SiteAllocation[] {
  const wants = sites.map(({ wanted }) => wanted);
  const total = withinLimits(sum(wants), service);
  const grants = total < sum(wants) ? apportion(total, wants) : wants;
  // Every site serves its own clients before it takes another's.
  const drafts = sites.map((facts, at): Draft => {
    const granted = grants[at] ?? 0;
    return { ...facts, granted, away: {}, count: Math.min(granted, facts.holds), warm: 0 };
  });
  for (const draft of drafts) spill(draft, drafts);

  // What the minimum adds stays where it runs, and is otherwise spread.
  for (let left = total - sum(grants); left > 0; left--) {
    const draft = best(drafts, (each) => [Number(each.running > each.count), -each.count]);
    if (draft) draft.count += 1;
  }
  for (let left = warmBeside(total, service); left > 0; left--) {
    const draft = best(drafts, (each) => [-each.warm, Number(each.pooled > each.warm), each.count]);
    if (draft) draft.warm += 1;
  }
  return drafts.map(({ site, granted, away, count, warm }) => ({ site, granted, away, count, warm }));
}

/** How many the site runs for other sites' clients. */
export function lentBy({ site }: SiteAllocation, all: readonly SiteAllocation[]): number {
  return sum(all.map(({ away }) => shareAt(away, site)));
}

/** How many the site runs only for the service's minimum. */
export function keptBy(own: SiteAllocation, all: readonly SiteAllocation[]): number {
  return own.count - own.granted + sum(Object.values(own.away)) - lentBy(own, all);
}

function spill(draft: Draft, drafts: readonly Draft[]): void {
  let left = Math.max(draft.granted - draft.holds, 0);
  if (left === 0) return;
  const others = draft.fallbacks.flatMap((name) => drafts.find(({ site }) => site === name) ?? []);
  const give = (other: Draft, count: number): void => {
    other.count += count;
    left -= count;
    if (count > 0 && other !== draft) draft.away[other.site] = shareAt(draft.away, other.site) + count;
  };
  for (const other of others) give(other, Math.min(left, roomAt(other)));
  // What fits nowhere goes to a site whose plan can say why.
  give([draft, ...others].find(({ hasHosts }) => hasHosts) ?? draft, left);
}

/** Returns the site with room whose scores are highest, compared in order. */
function best(drafts: readonly Draft[], scoresOf: (draft: Draft) => number[]): Draft | undefined {
  let leader: { draft: Draft; scores: number[] } | undefined;
  for (const draft of drafts) {
    const scores = [Number(roomAt(draft) > 0), Number(draft.hasHosts), ...scoresOf(draft)];
    const lead = scores.map((score, at) => score - (leader?.scores[at] ?? -1)).find((gap) => gap !== 0) ?? 0;
    if (!leader || lead > 0) leader = { draft, scores };
  }
  return leader?.draft;
}

/** By serving site: the part of one site's clients that it gets. They add up to 1. */
export type Shares = Record<string, number>;

export function shareAt(shares: Shares | undefined, server: string): number {
  return shares && Object.hasOwn(shares, server) ? (shares[server] ?? 0) : 0;
}

/** Whether any site's clients are served by another site's hosts. */
export function isSpilled(allocations: readonly SiteAllocation[]): boolean {
  return allocations.some(({ away }) => Object.keys(away).length > 0);
}
