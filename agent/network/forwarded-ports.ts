import {
  canShare,
  endsTls,
  HTTP_PORT,
  isRedirectedTo,
  type KeyPair,
  kindOf,
  MOST_SERVICES_ON_A_PORT,
  modeOf,
  type PortKind,
  type PortMode,
} from '../../lib/model/ingress.ts';
import { FULL_WEIGHT, publicPortOf } from '../../lib/model/instance.ts';
import { type InstanceRecord, isPaused, mayHaveClients } from '../lifecycle.ts';
import type { Ingress } from './ingress.ts';

/** An instance behind HAProxy. Its ID is a DNS label and its address an IP address, so neither needs quoting. */
export interface Server {
  id: string;
  address: string;
  port: number;
  /** If false, it only keeps the connections that it has. */
  takesNew: boolean;
  weight?: number;
  proxyProtocol?: boolean;
  /** Set for the server that is no instance, and keeps this service's clients waiting. See client-queue.ts. */
  queues?: string;
}

/** The instances of one service that take clients in one way. */
export interface Pool {
  service: string;
  mode: PortMode;
  servers: Server[];
  /** The host names that lead to it, or undefined if it is to get no new client. */
  names?: readonly string[];
  keyPair?: KeyPair;
  /** All its instances drain or are unready, so clients that keep their connections must look the name up again. */
  isLeaving?: boolean;
  /** It is leaving and the TTL has run out, so a new lookup no longer leads back to this host. */
  isUnnamed?: boolean;
  /** Its instances differ in weight, build or release, so each must get its share of clients, however busy it is. */
  isSplit?: boolean;
  /** The most requests that one instance is given at once. */
  limit?: number;
  /** Its requests have queued for a while, so clients that keep their connections should look the name up again. */
  isFull?: boolean;
}

export interface ForwardedPort {
  kind: PortKind;
  pools: Pool[];
  /** Names whose clients are sent to HTTPS. */
  redirected?: readonly string[];
  /** The names of every service that has this port, on this host or another. */
  taken?: readonly string[];
}

type InstanceIds = ReadonlySet<string>;
type IsInUse = (service: string) => boolean;
type IsReady = (record: InstanceRecord) => boolean;

export function seesRequests(mode: PortMode): boolean {
  return mode === 'http' || mode === 'https';
}

/** While a rollout changes a service's mode, its names can lead to only one mode: the newest that is ready. */
function leadingMode(own: readonly InstanceRecord[], isReady: IsReady): PortMode {
  const rank = (record: InstanceRecord): number =>
    Number(isReady(record)) + Number(isReady(record) || mayHaveClients(record));
  const [leader] = own.toSorted((a, b) => rank(b) - rank(a) || b.spec.revision - a.spec.revision);
  return modeOf(leader?.spec ?? {});
}

function poolsOf(
  service: string,
  own: InstanceRecord[],
  isReady: IsReady,
  unnamed: InstanceIds,
  front?: Ingress,
): Pool[] {
  const leading = leadingMode(own, isReady);
  return [...Map.groupBy(own, ({ spec }) => modeOf(spec))].map(([mode, members]) => {
    // Resolvers still name this host for a TTL after its last ready instance has left, and longer if no host has one.
    const isLeaving = !members.some(isReady);
    const servers = members.map((record) => {
      const { id, address = '', spec, weight } = record;
      const takesNew = isReady(record) || (isLeaving && mayHaveClients(record));
      return { id, address, port: spec.port, takesNew, weight, proxyProtocol: spec.proxyProtocol };
    });
    const kinds = members
      .filter(isReady)
      .map(({ spec, weight = FULL_WEIGHT }) => [spec.build, spec.release, weight].join());
    const split = new Set(kinds).size > 1 && { isSplit: true };
    if (mode !== leading || (endsTls(mode) && !front?.keyPair)) return { service, mode, servers };
    const keyPair = endsTls(mode) ? front?.keyPair : undefined;
    const isUnnamed = isLeaving && members.every((record) => unnamed.has(record.id) || !mayHaveClients(record));
    return { service, mode, servers, names: front?.names ?? [], keyPair, isLeaving, isUnnamed, ...split };
  });
}

/** Returns the instances that get the port: those of its first claimant, and those that can share it. */
function sharers(claimants: readonly InstanceRecord[], isReady: IsReady): InstanceRecord[] {
  const [first] = claimants;
  if (!first) return [];
  const own = claimants.filter(({ spec }) => spec.service === first.spec.service);
  const others = claimants.filter((other) => !own.includes(other));
  const hasNeighbours = others.some(({ spec }) => canShare(modeOf(spec), modeOf(first.spec)));
  const mode = hasNeighbours ? modeOf(first.spec) : leadingMode(own, isReady);
  return (mode === 'tcp' ? own : claimants).filter(({ spec }) => kindOf(modeOf(spec)) === kindOf(mode));
}

export function hasTaker(pool: Pool): boolean {
  return pool.servers.some(({ takesNew, queues }) => takesNew && !queues);
}

export function isQueueId(id: string): boolean {
  return id.startsWith('queue_');
}

/** Gives a service's pool its queue. A service with no instance here gets a pool, if it can share the port. */
function addQueue(
  ports: Map<number, ForwardedPort>,
  service: string,
  { queue, names, keyPair }: Ingress,
  unnamed: InstanceIds,
  isQueueInUse: IsInUse,
): void {
  if (!queue || (endsTls(queue.mode) && !keyPair)) return;
  const { port, mode } = queue;
  const forwarded = ports.get(port) ?? { kind: kindOf(mode), pools: [] };
  const { pools } = forwarded;
  const fits = pools.length < MOST_SERVICES_ON_A_PORT && pools.every((other) => canShare(mode, other.mode));
  if (fits && !pools.some((other) => other.service === service)) {
    pools.push({ service, mode, servers: [], names, keyPair: endsTls(mode) ? keyPair : undefined });
  }
  const pool = pools.find((each) => each.service === service && each.mode === mode);
  if (!pool) return;
  // New clients now wait for the next instance, so that the last one can empty and none is cut off as it stops.
  for (const server of pool.servers) if (unnamed.has(server.id)) server.takesNew = false;
  // No instance's ID has an underscore. The server is always there, so that its pool keeps its backend through a crash.
  // A backend has one mode, so the mode is in the ID.
  pool.servers.push({
    id: `queue_${mode}_${service}`,
    address: '',
    port,
    weight: 1,
    takesNew: !hasTaker(pool) || isQueueInUse(service),
    queues: service,
  });
  ports.set(port, forwarded);
}

/** Returns the services whose queues are open. One that `isServed` has an instance again, and its queue only lingers. */
export function openQueues(ports: ReadonlyMap<number, ForwardedPort>): { service: string; isServed: boolean }[] {
  return [...ports.values()]
    .flatMap(({ pools }) => pools)
    .filter(({ servers }) => servers.some(({ queues, takesNew }) => queues && takesNew))
    .map((pool) => ({ service: pool.service, isServed: hasTaker(pool) }));
}

/**
 * Returns what each port must forward to. The `admitted` instances have passed a probe, and become ready once they are
 * forwarded to. The `unnamed` ones drain, and no resolver still names the host for them. A queue that is in use stays
 * open beside its service's instances.
 */
export function forwardedPorts(
  records: readonly InstanceRecord[],
  admitted: InstanceIds,
  fronts: ReadonlyMap<string, Ingress> = new Map(),
  unnamed: InstanceIds = new Set(),
  isQueueInUse: IsInUse = () => false,
): Map<number, ForwardedPort> {
  const isReady: IsReady = ({ id, stage, unready }) =>
    stage === 'ready' ? unready === undefined : stage === 'probing' && admitted.has(id);
  // HAProxy already runs for a warm instance, so that one command gives it its clients.
  const isNext = (record: InstanceRecord): boolean =>
    isReady(record) || isPaused(record) || (record.stage === 'probing' && record.startedAt !== undefined);
  // Those with clients come first, so that a port stays with the service that has it.
  const next = records.filter((record) => isNext(record) && !mayHaveClients(record));
  const members = [...records.filter(mayHaveClients), ...next];

  const ports = new Map<number, ForwardedPort>();
  for (const [port, claimants] of Map.groupBy(members, ({ spec }) => publicPortOf(spec))) {
    const byService = Map.groupBy(sharers(claimants, isReady), ({ spec }) => spec.service);
    const pools = [...byService].flatMap(([service, own]) =>
      poolsOf(service, own, isReady, unnamed, fronts.get(service)),
    );
    ports.set(port, { kind: kindOf(pools[0]?.mode ?? 'tcp'), pools });
  }

  for (const [service, front] of fronts) addQueue(ports, service, front, unnamed, isQueueInUse);

  const redirected = [...ports].flatMap(([port, { pools }]) =>
    pools.flatMap(({ mode, names = [] }) => (isRedirectedTo(port, mode) ? names : [])),
  );
  const plain = ports.get(HTTP_PORT) ?? { kind: 'http', pools: [] };
  if (redirected.length > 0 && plain.kind === 'http') ports.set(HTTP_PORT, { ...plain, redirected });
  for (const [port, forwarded] of ports) {
    forwarded.taken = [...fronts.values()].flatMap((front) => (front.ports.includes(port) ? front.names : []));
  }
  return ports;
}
