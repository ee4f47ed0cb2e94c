import type { Host } from '../../lib/model/host.ts';
import { type Instance, type InstanceSpec, isActive } from '../../lib/model/instance.ts';
import { type Room, roomOn, tighter, whyNotWarmOn } from '../../lib/optimizer/host-room.ts';
import { bestFirst, type Candidate } from '../../lib/optimizer/placement.ts';
import type { Rank } from '../../lib/optimizer/ranking.ts';
import { type BackOff, roomAfterFailures, specOn } from '../state/index.ts';
import { isSpare, isWanted, type ServiceState } from './service-state.ts';

/** The whole fleet, as far as placing one service needs it. */
export interface PlacementView {
  /** Every host, by `load` and then by name. */
  hostsByLoad(): readonly string[];
  /** A host's starting and ready instances, of all services. */
  load(host: string): number;
  residents(host: string): readonly Instance[];
  backOff(host: string, release: string): BackOff;
  /** Set if the service has a placement strategy other than spreading. */
  rank?: Ranker;
}

export type Ranker = (host: Host, spec: InstanceSpec) => Rank;

const UNASKED: Room = { room: 0, limit: 'was not asked' };

function roomFor(host: Host, spec: InstanceSpec, own: readonly Instance[], view: PlacementView, now: number): Room {
  const starting = own.filter(({ state }) => state === 'starting').length;
  const afterFailures = roomAfterFailures(view.backOff(host.name, spec.release), starting, now);
  return tighter(roomOn(host, view.residents(host.name), spec), afterFailures);
}

/** Every host, in the order in which a service that has nothing on them would take them. */
function hostsInOrder(
  { specs, hostNamed }: ServiceState,
  { hostsByLoad, load, rank }: PlacementView,
): readonly string[] {
  if (!rank) return hostsByLoad();
  const ranked = hostsByLoad().flatMap((name) => {
    const host = hostNamed(name);
    const spec = specOn(host, specs);
    return host && spec ? { name, total: load(name), own: 0, rank: rank(host, spec) } : [];
  });
  return ranked.sort(bestFirst).map(({ name }) => name);
}

/**
 * The hosts that can matter to one service's placement: its own, its core, and as many of the others that are first
 * in line as it could need. Placing on these gives what placing on all would. Its cost does not grow with the fleet,
 * except that a strategy ranks every host while instances are missing.
 */
export function candidatesFor(scope: ServiceState, view: PlacementView, now: number): Candidate[] {
  const { target, warm, specs, instances, hostNamed, clientsOf, awaitedAt = [], queuedAt } = scope;
  const wanted = instances.filter((instance) => isWanted(instance, specs, hostNamed(instance.host)));
  const spares = wanted.filter((instance) => isSpare(instance, hostNamed(instance.host)));
  const missing = Math.max(target.count + warm - wanted.filter(isActive).length - spares.length, 0);
  const needed = missing + (target.core?.count ?? 0);
  const ownByHost = Map.groupBy(wanted, ({ host }) => host);

  const candidateAt = (name: string): Candidate[] => {
    const host = hostNamed(name);
    const spec = specOn(host, specs);
    if (!host || !spec) return [];
    const own = ownByHost.get(name) ?? [];
    const active = own.filter(isActive);
    const unready = active.filter(({ state }) => state === 'unready').length;
    const idle = active.filter(({ id, state }) => state !== 'unready' && !clientsOf?.(id)).length;
    const spare = own.filter((each) => spares.includes(each)).length;
    const isAwaited = awaitedAt.includes(name);
    const queued = queuedAt?.get(name);
    const queue = queued && { queued, coming: active.filter(({ state }) => state === 'starting').length };
    const { room, limit } = needed > 0 || isAwaited || queued ? roomFor(host, spec, own, view, now) : UNASKED;
    const neverWarm = warm > 0 ? whyNotWarmOn(host, spec) : undefined;
    const rank = view.rank?.(host, spec);
    const counts = { total: view.load(name), own: active.length, unready, idle, spare };
    return [{ name, ...counts, room, limit, rank, neverWarm, ...(isAwaited && { isAwaited }), ...queue }];
  };

  const known = new Set([
    ...ownByHost.keys(),
    ...awaitedAt,
    ...(queuedAt?.keys() ?? []),
    ...(target.core ? [target.core.host] : []),
  ]);
  const candidates = [...known].flatMap(candidateAt);
  let withRoom = 0;
  for (const name of needed > 0 ? hostsInOrder(scope, view) : []) {
    if (withRoom === needed) break;
    for (const candidate of known.has(name) ? [] : candidateAt(name)) {
      candidates.push(candidate);
      if (candidate.room > 0 && !candidate.neverWarm) withRoom += 1;
    }
  }
  return candidates;
}
