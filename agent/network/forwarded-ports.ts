import { HTTP_PORT, type KeyPair } from '../../lib/model/front.ts';
import { publicPortOf } from '../../lib/model/instance.ts';
import {
  canShare,
  endsTls,
  isRedirectedTo,
  kindOf,
  modeOf,
  type PortKind,
  type PortMode,
} from '../../lib/model/port-mode.ts';
import { type InstanceRecord, isPaused, mayHaveClients } from '../lifecycle.ts';
import type { Server } from './haproxy/config.ts';
import type { NamedFront } from './ingress.ts';

/** The instances of one service that take clients in one way. */
export interface Pool {
  service: string;
  mode: PortMode;
  servers: Server[];
  /** Undefined if no client is to be given to it. */
  names?: readonly string[];
  keyPair?: KeyPair;
  /** All its instances drain or are unready, so clients that keep their connections must be sent to look the name up again. */
  isLeaving?: boolean;
  /** It is leaving and the TTL has run out, so that lookup no longer leads back here. */
  isUnnamed?: boolean;
}

export interface ForwardedPort {
  kind: PortKind;
  pools: Pool[];
  /** Names whose clients are sent to HTTPS. */
  redirected?: readonly string[];
  /** The names of every service that has this port, on this host or another. */
  taken?: readonly string[];
}

type IsFit = (record: InstanceRecord) => boolean;

/** While a rollout changes a service's mode, its names can lead to only one of the two: the newer that is fit. */
function leadingMode(own: readonly InstanceRecord[], isFit: IsFit): PortMode {
  const rank = (record: InstanceRecord): number =>
    Number(isFit(record)) + Number(isFit(record) || mayHaveClients(record));
  const [leader] = own.toSorted((a, b) => rank(b) - rank(a) || b.spec.revision - a.spec.revision);
  return modeOf(leader?.spec ?? {});
}

function poolsOf(
  service: string,
  own: readonly InstanceRecord[],
  isFit: IsFit,
  unnamed: ReadonlySet<string>,
  front?: NamedFront,
): Pool[] {
  const leading = leadingMode(own, isFit);
  return [...Map.groupBy(own, ({ spec }) => modeOf(spec))].map(([mode, members]) => {
    // Resolvers still name this host for a TTL after its last fit instance has left, and longer if no host has one.
    const isLeaving = !members.some(isFit);
    const servers = members.map((record) => {
      const { id, address = '', spec, weight } = record;
      const takesNew = isFit(record) || (isLeaving && mayHaveClients(record));
      return { id, address, port: spec.port, takesNew, weight, proxyProtocol: spec.proxyProtocol };
    });
    if (mode !== leading || (endsTls(mode) && !front?.keyPair)) return { service, mode, servers };
    const keyPair = endsTls(mode) ? front?.keyPair : undefined;
    const isUnnamed = isLeaving && members.every((record) => unnamed.has(record.id) || !mayHaveClients(record));
    return { service, mode, servers, names: front?.names ?? [], keyPair, isLeaving, isUnnamed };
  });
}

/** The first claimant has the port, with those that can share it. */
function sharers(claimants: readonly InstanceRecord[], isFit: IsFit): InstanceRecord[] {
  const [first] = claimants;
  if (!first) return [];
  const own = claimants.filter(({ spec }) => spec.service === first.spec.service);
  const hasNeighbours = claimants.some(
    (other) => !own.includes(other) && canShare(modeOf(other.spec), modeOf(first.spec)),
  );
  const mode = hasNeighbours ? modeOf(first.spec) : leadingMode(own, isFit);
  return (mode === 'tcp' ? own : claimants).filter(({ spec }) => kindOf(modeOf(spec)) === kindOf(mode));
}

/**
 * What each port must forward to. `admitted` have passed a probe, and wait for this to be called ready. `unnamed` drain,
 * and no resolver still names the host for them.
 */
export function forwardedPorts(
  records: readonly InstanceRecord[],
  admitted: ReadonlySet<string>,
  fronts: ReadonlyMap<string, NamedFront> = new Map(),
  unnamed: ReadonlySet<string> = new Set(),
): Map<number, ForwardedPort> {
  const isFit: IsFit = ({ id, stage, unready }) =>
    stage === 'ready' ? unready === undefined : stage === 'probing' && admitted.has(id);
  // HAProxy already runs for one that is warm, so that it is only a command away from its clients.
  const isNext = (record: InstanceRecord): boolean =>
    isFit(record) || isPaused(record) || (record.stage === 'probing' && record.startedAt !== undefined);
  // Those with clients come first, so that a port stays with the service that has it.
  const members = [
    ...records.filter(mayHaveClients),
    ...records.filter((record) => isNext(record) && !mayHaveClients(record)),
  ];

  const ports = new Map<number, ForwardedPort>();
  for (const [port, claimants] of Map.groupBy(members, ({ spec }) => publicPortOf(spec))) {
    const byService = Map.groupBy(sharers(claimants, isFit), ({ spec }) => spec.service);
    const pools = [...byService].flatMap(([service, own]) =>
      poolsOf(service, own, isFit, unnamed, fronts.get(service)),
    );
    ports.set(port, { kind: kindOf(pools[0]?.mode ?? 'tcp'), pools });
  }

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
