import type { Instance } from '../../lib/model/instance.ts';
import { type Service, warmBeside, withinLimits } from '../../lib/model/service.ts';
import type { Plan } from './plan.ts';
import type { Standing } from './service-state.ts';
import { shareAt } from './site-routes.ts';

export function sum(numbers: Iterable<number>): number {
  let total = 0;
  for (const number of numbers) total += number;
  return total;
}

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

/** One site, as one service finds it. All are counts of instances. */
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

export interface Allotment {
  site: string;
  /** For its clients, wherever that runs: what they want, unless the service's maximum leaves less. */
  granted: number;
  /** The part of that which other sites run, by site. */
  away: Record<string, number>;
  /** To run on its own hosts, for whichever clients, and to keep warm there. */
  count: number;
  warm: number;
}

type Seat = SiteFacts & Allotment;

function roomAt({ holds, count, warm }: Seat): number {
  return Math.max(holds - count - warm, 0);
}

/** Turns what each site's clients need into what each site's hosts run, within limits that hold over all sites. */
export function allot(sites: readonly SiteFacts[], service: Pick<Service, 'replicas'>): Allotment[] {
  const wants = sites.map(({ wanted }) => wanted);
  const total = withinLimits(sum(wants), service);
  const grants = total < sum(wants) ? apportion(total, wants) : wants;
  // Every site serves its own clients before it takes another's.
  const seats = sites.map((facts, at): Seat => {
    const granted = grants[at] ?? 0;
    return { ...facts, granted, away: {}, count: Math.min(granted, facts.holds), warm: 0 };
  });
  for (const seat of seats) spill(seat, seats);

  // What the minimum adds stays where it runs, and is otherwise spread.
  for (let left = total - sum(grants); left > 0; left--) {
    const seat = best(seats, (each) => [Number(each.running > each.count), -each.count]);
    if (seat) seat.count += 1;
  }
  for (let left = warmBeside(total, service); left > 0; left--) {
    const seat = best(seats, (each) => [-each.warm, Number(each.pooled > each.warm), each.count]);
    if (seat) seat.warm += 1;
  }
  return seats.map(({ site, granted, away, count, warm }) => ({ site, granted, away, count, warm }));
}

/** How many the site runs for other sites' clients. */
export function lentBy({ site }: Allotment, all: readonly Allotment[]): number {
  return sum(all.map(({ away }) => shareAt(away, site)));
}

/** How many it runs only for the service's minimum. */
export function keptBy(own: Allotment, all: readonly Allotment[]): number {
  return own.count - own.granted + sum(Object.values(own.away)) - lentBy(own, all);
}

function spill(seat: Seat, seats: readonly Seat[]): void {
  let left = Math.max(seat.granted - seat.holds, 0);
  if (left === 0) return;
  const others = seat.fallbacks.flatMap((name) => seats.find(({ site }) => site === name) ?? []);
  const give = (other: Seat, count: number): void => {
    other.count += count;
    left -= count;
    if (count > 0 && other !== seat) seat.away[other.site] = shareAt(seat.away, other.site) + count;
  };
  for (const other of others) give(other, Math.min(left, roomAt(other)));
  // What fits nowhere goes to a site whose plan can say why.
  give([seat, ...others].find(({ hasHosts }) => hasHosts) ?? seat, left);
}

/** The one with room whose marks are highest, compared in order. */
function best(seats: readonly Seat[], marksOf: (seat: Seat) => number[]): Seat | undefined {
  let found: { seat: Seat; marks: number[] } | undefined;
  for (const seat of seats) {
    const marks = [Number(roomAt(seat) > 0), Number(seat.hasHosts), ...marksOf(seat)];
    const lead = marks.map((mark, at) => mark - (found?.marks[at] ?? -1)).find((gap) => gap !== 0) ?? 0;
    if (!found || lead > 0) found = { seat, marks };
  }
  return found?.seat;
}

function readyAt({ instances, hostNamed }: Standing): number {
  return instances.filter(({ state, host }) => state === 'ready' && hostNamed(host)?.state !== 'unreachable').length;
}

/**
 * Each site is planned alone, so one would shed instances while another is still starting their successors. This
 * returns what amends their plans, in turn, to keep as many ready ones as the other sites lack.
 */
export function handOver(standings: readonly Standing[]): (standing: Standing, plan: Plan) => Plan {
  let lacking = sum(standings.map((standing) => Math.max(standing.target.count - readyAt(standing), 0)));
  return (standing, plan) => {
    let surplus = readyAt(standing) - standing.target.count;
    const mayGo = ({ state }: Instance): boolean => {
      if (state === 'unready') return lacking <= 0;
      if (state !== 'ready' || lacking <= 0 || surplus <= 0) return true;
      lacking -= 1;
      surplus -= 1;
      return false;
    };
    return { ...plan, park: plan.park.filter(mayGo), remove: plan.remove.filter(mayGo) };
  };
}
