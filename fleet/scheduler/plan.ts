import { type Instance, isActive } from '../../lib/model/instance.ts';
import { whyNotWarmOn } from '../../lib/optimizer/host-room.ts';
import { type Candidate, describeShortfall, type Placement, place } from '../../lib/optimizer/placement.ts';
import { sum } from '../../lib/support/counts.ts';
import { isInPool, isSpare, isWanted, type ServiceState } from './service-state.ts';

/** Lower is kept first: a paused instance, then one that has booted, then one that is still starting. */
function rankInPool({ state, standby }: Instance): number {
  if (state === 'warm') return 0;
  return (state === 'starting' ? 3 : 1) + (standby ? 0 : 1);
}

/** Which of the instances that the target has no use for stay, to be warm. */
function choosePool(idle: readonly Instance[], size: number): Instance[] {
  return idle.toSorted((a, b) => rankInPool(a) - rankInPool(b)).slice(0, size);
}

/**
 * Places the warm instances that the pool lacks. They are spread as if they were serving, and the core host comes last.
 */
function refillPool(
  { target: { core }, warm }: ServiceState,
  pool: readonly Instance[],
  candidates: readonly Candidate[],
): Placement {
  const hosts = candidates.map((host) => {
    const there = pool.filter((instance) => instance.host === host.name).length;
    return {
      ...host,
      own: 0,
      isAwaited: false,
      total: host.total + there,
      ...(host.neverWarm && { room: 0, limit: host.neverWarm }),
    };
  });
  return place({ count: warm - pool.length, core: core && { ...core, count: 0 } }, hosts);
}

export interface Plan {
  /** A host's name for each new instance that is to serve, and for each that is to be warm. */
  deploy: string[];
  refill: string[];
  /** Draining and warm instances that are to serve. */
  takeBack: Instance[];
  /** Instances that are to be warm, and have not been told so. */
  park: Instance[];
  remove: Instance[];
  /** Why some found no host. */
  shortfall?: string;
  /** Hosts that were next in line but had no room, each with its reason. */
  passedOver: string[];
}

export type ScopePlan = [ServiceState, Plan];

// A draining instance never stopped, and one that is still starting helps last.
const TAKEN_BACK_IN_ORDER: Instance['state'][] = ['draining', 'warm', 'starting'];

const REMOVED_IN_ORDER: Instance['state'][] = ['unready', 'starting', 'ready'];

/** Orders one host's instances for a scale-down. */
function leastMissedFirst({ clientsOf }: ServiceState): (a: Instance, b: Instance) => number {
  const clients = ({ id }: Instance): number => clientsOf?.(id) ?? 0;
  return (a, b) => REMOVED_IN_ORDER.indexOf(a.state) - REMOVED_IN_ORDER.indexOf(b.state) || clients(a) - clients(b);
}

/** A host where clients wait or requests queue comes first, even if it must boot an instance while another host has a spare. */
function chooseTakenBack(spares: readonly Instance[], missing: number, candidates: readonly Candidate[]): Instance[] {
  const awaited = candidates.filter(({ isAwaited, own }) => isAwaited && own === 0);
  const urgent = awaited.flatMap(({ name }) => spares.find(({ host }) => host === name) ?? []);
  const boots = awaited.filter(({ spare, room }) => spare === 0 && room > 0).length;
  const left = Math.max(missing - urgent.length - boots, 0);
  const queueing = candidates.filter(({ queued }) => queued);
  const others = spares.filter((spare) => !urgent.includes(spare));
  const near = others.filter(({ host }) => queueing.some(({ name }) => name === host)).slice(0, left);
  const roomAtQueues = sum(queueing.map(({ room }) => Math.max(room, 0)));
  const far = others.filter((spare) => !near.includes(spare)).slice(0, Math.max(left - near.length - roomAtQueues, 0));
  return [...urgent.slice(0, Math.max(missing, 0)), ...near, ...far];
}

/** The commands that bring one service to its target, without ever taking its ready count below that. */
export function plan(scope: ServiceState, candidates: readonly Candidate[]): Plan {
  const { target, warm, specs, instances, hostNamed } = scope;
  const newestFirst = instances
    .filter(({ phase, host }) => phase !== 'stopping' && hostNamed(host)?.state !== 'unreachable')
    .sort((a, b) => b.createdAt - a.createdAt);
  const wanted = newestFirst.filter((instance) => isWanted(instance, specs, hostNamed(instance.host)));
  const unwanted = newestFirst.filter((instance) => !wanted.includes(instance));
  const active = wanted.filter(isActive);

  const spares = wanted
    .filter((instance) => isSpare(instance, hostNamed(instance.host)))
    .sort((a, b) => TAKEN_BACK_IN_ORDER.indexOf(a.state) - TAKEN_BACK_IN_ORDER.indexOf(b.state));
  const takeBack = chooseTakenBack(spares, target.count - active.length, candidates);
  const placement = place(
    target,
    candidates.map((host) => {
      const regained = takeBack.filter((instance) => instance.host === host.name).length;
      return { ...host, own: host.own + regained, total: host.total + regained };
    }),
  );

  const surplus = unwanted.filter(isActive);
  for (const host of placement.remove) {
    const there = active.filter((instance) => instance.host === host && !surplus.includes(instance));
    const [chosen] = there.sort(leastMissedFirst(scope));
    if (chosen) surplus.push(chosen);
  }
  let extra = newestFirst.filter(({ state }) => state === 'ready').length - target.count;
  // An outgoing instance that is unready may only be busy, so it too serves until its replacement is ready.
  const isCovered = extra >= 0;
  const leaving = surplus.filter((instance) =>
    instance.state === 'ready' ? extra-- > 0 : instance.state !== 'unready' || isCovered || wanted.includes(instance),
  );

  const isIdle = (instance: Instance): boolean =>
    leaving.includes(instance) || isInPool(instance) || spares.includes(instance);
  const idle = wanted.filter((instance) => isIdle(instance) && !takeBack.includes(instance));
  const pool = choosePool(
    idle.filter((instance) => instance.state !== 'unready' && !whyNotWarmOn(hostNamed(instance.host), instance)),
    warm,
  );
  // Such an instance cannot be resumed yet, but may be just what the target lacks once its host is back.
  const isOnConnectingHost = (instance: Instance): boolean =>
    hostNamed(instance.host)?.state === 'connecting' && wanted.includes(instance);
  const unneeded = [
    ...leaving,
    ...newestFirst.filter((instance) => isInPool(instance) && !isOnConnectingHost(instance)),
  ];
  const remove = unneeded.filter((instance) => !pool.includes(instance) && !takeBack.includes(instance));

  // A boot for the pool would take the processor from those that clients are waiting for.
  const isShort = active.filter(({ state }) => state === 'ready').length < target.count;
  const isSettled = !isShort && placement.add.length === 0 && surplus.length === leaving.length;
  const refilling = isSettled ? refillPool(scope, pool, candidates) : undefined;

  // While the service is short, its latest failure stays, so that its log can be read.
  const failed = newestFirst.filter(({ state }) => state === 'failed');
  const lacksWarm = pool.filter(({ state }) => state === 'warm').length < warm;
  const keptForLogs = isShort || lacksWarm ? failed.find((instance) => wanted.includes(instance)) : undefined;
  remove.push(...failed.filter((instance) => instance !== keptForLogs));

  return {
    deploy: placement.add,
    refill: refilling?.add ?? [],
    takeBack,
    park: pool.filter(({ standby }) => !standby),
    remove,
    passedOver: placement.passedOver,
    shortfall: describeShortfall(placement) ?? (refilling && describeShortfall(refilling, 'cannot be kept warm')),
  };
}
