import type { Target } from '../model/decision.ts';
import type { Room } from './host-room.ts';
import { type Rank, rankValue } from './ranking.ts';

/** A host, as seen by the service that is being placed. */
export interface Candidate extends Room {
  name: string;
  /** Starting and ready instances of all services. */
  total: number;
  /** The instances on it that count towards this target. */
  own: number;
  /** How many of `own` fail their probes, and how many have no client connected. Those are removed first. */
  unready?: number;
  idle?: number;
  /** The service's warm and draining instances, which it uses before it boots any. */
  spare: number;
  /** Its rank by the service's strategy. Without one, the service is only spread. */
  rank?: Rank;
  /** Why it can keep no instance warm, in words that follow its name. */
  neverWarm?: string;
  /** Clients wait there, or will, for the host's first instance. */
  isAwaited?: boolean;
  /** The requests that queue there, and how many of `own` are still starting for them. */
  queued?: number;
  coming?: number;
}

export interface Placement {
  /** A host's name for each instance to start, and for each to remove. */
  add: string[];
  remove: string[];
  /** How many found no host. */
  short: number;
  /** Hosts that were next in line but had no room, each with its reason. */
  passedOver: string[];
}

export type InLine = Pick<Candidate, 'name' | 'total' | 'own' | 'rank'>;

function byStrategy(a: InLine, b: InLine): number {
  return rankValue(a) - rankValue(b) || a.own - b.own;
}

/** Orders hosts by the strategy, then by the fewest of the service's own instances, and then by the fewest of all. */
export function bestFirst(a: InLine, b: InLine): number {
  return byStrategy(a, b) || a.total - b.total || (a.name < b.name ? -1 : 1);
}

/** Shares new instances among hosts in proportion to their queues, by the Sainte-Laguë method. */
function longestQueueFirst(a: Candidate, b: Candidate): number {
  const queueEach = ({ queued = 0, coming = 0 }: Candidate): number => queued / (2 * coming + 1);
  return queueEach(b) - queueEach(a) || bestFirst(a, b);
}

/** Spreading outweighs idleness only where the idle instance is the last on its host. */
function canSpareIdle({ idle = 0, own, rank }: Candidate): boolean {
  return idle > 0 && (own > 1 || rank !== undefined);
}

/** Orders hosts so that the one whose instance would be missed least comes last. */
function keepFirst(a: Candidate, b: Candidate): number {
  const by = (kind: 'unready' | 'idle' | 'queued'): number => Number((a[kind] ?? 0) > 0) - Number((b[kind] ?? 0) > 0);
  return (
    by('unready') ||
    -by('queued') ||
    Number(canSpareIdle(a)) - Number(canSpareIdle(b)) ||
    byStrategy(a, b) ||
    by('idle') ||
    bestFirst(a, b)
  );
}

/** Adds to the host that is first in line, and removes from the one that is last. */
export function place({ count, core: pin }: Target, candidates: readonly Candidate[]): Placement {
  const hosts = candidates.map((candidate) => ({ ...candidate }));
  const core = hosts.find(({ name }) => name === pin?.host);
  const edges = hosts.filter((host) => host !== core);
  const base = Math.min(pin?.count ?? 0, count);
  const placement: Placement = { add: [], remove: [], short: 0, passedOver: [] };
  const passedOver = new Set<string>(pin && !core ? [`${pin.host} is not in the fleet`] : []);
  let placed = hosts.reduce((sum, { own }) => sum + own, 0);

  const shift = (host: Candidate, by: 1 | -1): void => {
    host.total += by;
    host.own += by;
    host.room -= by;
    host.coming = (host.coming ?? 0) + by;
    placed += by;
    (by > 0 ? placement.add : placement.remove).push(host.name);
  };
  const addToFirstWithRoom = (queue: Candidate[]): boolean => {
    for (const host of queue) {
      if (host.room > 0) {
        shift(host, 1);
        return true;
      }
      passedOver.add(`${host.name} ${host.limit}`);
    }
    return false;
  };

  while (core && core.own < base && addToFirstWithRoom([core]));
  for (const host of hosts.filter(({ isAwaited, own }) => isAwaited && own === 0).sort(bestFirst)) {
    if (placed < count) addToFirstWithRoom([host]);
  }
  // The core takes more than its base only when no edge host can.
  while (placed < count && addToFirstWithRoom([...edges.sort(longestQueueFirst), ...(core ? [core] : [])]));
  while (placed > count) {
    const last = core && core.own > base ? core : edges.sort(keepFirst).findLast(({ own }) => own > 0);
    if (!last) break;
    shift(last, -1);
    if (last.unready) last.unready -= 1;
    else if (last.idle) last.idle -= 1;
  }
  return { ...placement, short: Math.max(count - placed, 0), passedOver: [...passedOver] };
}

const MOST_HOSTS_NAMED = 5;

export function listed(items: string[], separator: string): string {
  const more = items.length - MOST_HOSTS_NAMED;
  return [...items.slice(0, MOST_HOSTS_NAMED), ...(more > 0 ? [`and ${more} more`] : [])].join(separator);
}

export function describeShortfall({ short, passedOver }: Placement, fate = 'cannot start'): string | undefined {
  if (short === 0) return undefined;
  return `${short} ${fate}: ${listed(passedOver, '; ') || 'the fleet has no hosts'}.`;
}
