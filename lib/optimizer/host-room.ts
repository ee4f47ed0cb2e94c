import { type LabelledHost, ownedFiles, whyBarredFrom } from '../model/build.ts';
import type { Host, HostInfo } from '../model/host.ts';
import { canShare, endsTls, MOST_SERVICES_ON_A_PORT, modeOf } from '../model/ingress.ts';
import { type Instance, type InstanceSpec, publicPortOf } from '../model/instance.ts';
import { lacks, type Offer, offerFor } from '../model/offer.ts';
import { runtimeOf } from '../model/runtimes.ts';
import { formatSize } from '../model/units.ts';

export interface Room {
  /** How many more instances fit. */
  room: number;
  /** Why no more fit, in words that follow the host's name: "has no docker runtime". */
  limit: string;
}

export type Needs = Pick<
  InstanceSpec,
  | 'service'
  | 'runtime'
  | 'architectures'
  | 'targets'
  | 'cpus'
  | 'memory'
  | 'port'
  | 'publicPort'
  | 'mode'
  | 'proxyProtocol'
  | 'hosts'
  | 'hostLabels'
  | 'volumes'
  | 'ociRuntime'
  | 'files'
  | 'metered'
>;

function footprint({ runtime, memory = 0 }: Pick<Needs, 'runtime' | 'memory'>): number {
  return memory + (runtimeOf(runtime).memoryOverhead ?? 0);
}

/** What a `docker` build can ask for that a Pod cannot have. */
export function beyondCluster(needs: Pick<Needs, 'volumes' | 'ociRuntime' | 'files'>): string | undefined {
  if (needs.volumes?.length) return 'volumes';
  if (needs.ociRuntime) return 'ociRuntime';
  return ownedFiles(needs).length > 0 ? 'a file’s owner' : undefined;
}

/** Why the host can keep no instance warm. */
export function whyNotWarmOn(host: Host | undefined, { runtime }: Pick<Needs, 'runtime'>): string | undefined {
  return lacks(offerFor(host?.info, runtime), 'pause') ? 'cannot pause an instance' : undefined;
}

function whyNotBooted({ hypervisors, architecture }: Offer, { targets }: Needs): string | undefined {
  if (!hypervisors || !targets) return undefined;
  const wanted = targets.filter((target) => target.architecture === architecture).map(({ hypervisor }) => hypervisor);
  if (wanted.some((hypervisor) => hypervisors.includes(hypervisor))) return undefined;
  return `has only ${hypervisors.join(' and ')}, and the image is for ${wanted.join(' and ')}`;
}

/** Why the host could not run this even if it were empty. Its name is the fleet's, which may not be its own. */
export function whyNotOn(host: LabelledHost, info: HostInfo, needs: Needs): string | undefined {
  const barred = whyBarredFrom(needs, host);
  if (barred) return barred;
  const runtime = offerFor(info, needs.runtime);
  if (!runtime) return `has no ${needs.runtime} runtime`;
  const unhonoured = runtime.cluster && beyondCluster(needs);
  if (unhonoured) return `is a cluster, and cannot honour ${unhonoured}`;
  if (needs.architectures?.includes(runtime.architecture) === false) {
    return `is ${runtime.architecture}, and the image is for ${needs.architectures.join(' and ')}`;
  }
  const unbootable = whyNotBooted(runtime, needs);
  if (unbootable) return unbootable;
  if (info.advertise === undefined && endsTls(needs.mode)) return 'is routed, and only a forwarded host ends TLS';
  if (info.advertise === undefined && needs.proxyProtocol) {
    return 'is routed, and only a forwarded host sends the PROXY protocol';
  }
  if (needs.publicPort !== undefined && info.advertise === undefined) {
    return `is routed, and cannot pass port ${needs.publicPort} to ${needs.port}`;
  }
  return (needs.cpus ?? 0) > (runtime.hardware ?? info).cpus ? `has under ${needs.cpus} CPUs` : undefined;
}

/** Why a forwarded host cannot give the service its port. */
export function portObstacle(present: readonly Instance[], needs: Needs): string | undefined {
  const [port, mode] = [publicPortOf(needs), modeOf(needs)];

  const others = present.filter((other) => other.port === port && other.service !== needs.service);
  const rival = others.find((other) => !canShare(mode, modeOf(other)));
  if (rival) return `forwards port ${port} to ${rival.service}`;

  const isFull = new Set(others.map(({ service }) => service)).size >= MOST_SERVICES_ON_A_PORT;
  return isFull ? `has ${MOST_SERVICES_ON_A_PORT} services on port ${port}` : undefined;
}

/** `residents` are all of the host's instances, of any service: those that drain still take up room. */
export function roomOn(host: Host, residents: readonly Instance[], needs: Needs): Room {
  const { info } = host;
  if (host.state !== 'up' || !info) return { room: 0, limit: `is ${host.state}` };
  if (host.incompatible) return { room: 0, limit: 'needs its agent upgraded with `edgetide host add`' };
  if (host.leaving) return { room: 0, limit: 'is leaving the fleet' };
  if (host.draining) return { room: 0, limit: 'is drained' };
  const runtimeOf = (user: Pick<Needs, 'runtime'>): Offer | undefined => offerFor(info, user.runtime);
  const runtime = runtimeOf(needs);
  const obstacle = whyNotOn(host, info, needs);
  if (obstacle || !runtime) return { room: 0, limit: String(obstacle) };
  if (runtime.problem) return { room: 0, limit: `cannot use ${runtime.name} just now` };

  if (needs.metered && lacks(runtime, 'usage')) return { room: 0, limit: 'cannot measure an instance’s CPU' };

  const present = residents.filter(({ state }) => state !== 'failed');
  const noPort = info.advertise && portObstacle(present, needs);
  if (noPort) return { room: 0, limit: noPort };
  const addressesHeld = present.filter((instance) => runtimeOf(instance)?.subnet === runtime.subnet).length;
  const limits: Room[] = [
    { room: info.maxInstances - present.length, limit: `is full at ${info.maxInstances}` },
    {
      room: runtime.addresses - addressesHeld,
      limit: runtime.cluster ? `is full at ${runtime.addresses} Pods` : `has no free address in ${runtime.subnet}`,
    },
  ];
  if (needs.memory) {
    const others = present.filter((instance) => runtimeOf(instance)?.hardware === runtime.hardware);
    const unreserved = others.reduce((free, other) => free - footprint(other), (runtime.hardware ?? info).memory);
    const limit = `has under ${formatSize(footprint(needs))} of memory to spare`;
    limits.push({ room: Math.floor(unreserved / footprint(needs)), limit });
  }
  return limits.reduce(tighter);
}

export function tighter(a: Room, b: Room): Room {
  const { room, limit } = b.room < a.room ? b : a;
  return { room: Math.max(room, 0), limit };
}
