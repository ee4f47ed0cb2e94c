import { type LabelledHost, whyBarredFrom } from '../model/build.ts';
import type { Host, HostInfo } from '../model/host.ts';
import { type Instance, type InstanceSpec, publicPortOf } from '../model/instance.ts';
import { formatMemory } from '../model/units.ts';

export interface Room {
  /** How many more instances fit. */
  room: number;
  /** Why no more than that, to follow the host's name: "has no docker runtime". */
  limit: string;
}

export type Needs = Pick<
  InstanceSpec,
  | 'service'
  | 'runtime'
  | 'architectures'
  | 'cpus'
  | 'memory'
  | 'port'
  | 'publicPort'
  | 'hosts'
  | 'hostLabels'
  | 'probeEvery'
>;

// An allowance for the QEMU process around each guest, which can outweigh a small unikernel.
const QEMU_BYTES = 64 * 2 ** 20;

function footprint({ runtime, memory = 0 }: Pick<Needs, 'runtime' | 'memory'>): number {
  return runtime === 'qemu' ? memory + QEMU_BYTES : memory;
}

/** Why the host could not run this even if it were empty. Its name is the fleet's, which may not be its own. */
export function whyNotOn(host: LabelledHost, info: HostInfo, needs: Needs): string | undefined {
  const barred = whyBarredFrom(needs, host);
  if (barred) return barred;
  const runtime = info.runtimes.find((each) => each.name === needs.runtime);
  if (!runtime) return `has no ${needs.runtime} runtime`;
  if (needs.architectures?.includes(runtime.architecture) === false) {
    return `is ${runtime.architecture}, and the image is for ${needs.architectures.join(' and ')}`;
  }
  if (needs.publicPort !== undefined && info.advertise === undefined) {
    return `is routed, and cannot pass port ${needs.publicPort} to ${needs.port}`;
  }
  return (needs.cpus ?? 0) > (runtime.hardware ?? info).cpus ? `has under ${needs.cpus} CPUs` : undefined;
}

/** `residents` are all of the host's instances, of any service: those that drain still take up room. */
export function roomOn(host: Host, residents: readonly Instance[], needs: Needs): Room {
  const { info } = host;
  if (host.state !== 'up' || !info) return { room: 0, limit: `is ${host.state}` };
  if (host.leaving) return { room: 0, limit: 'is leaving the fleet' };
  if (host.draining) return { room: 0, limit: 'is drained' };
  const runtimeOf = (user: Pick<Needs, 'runtime'>): HostInfo['runtimes'][number] | undefined =>
    info.runtimes.find(({ name }) => name === user.runtime);
  const runtime = runtimeOf(needs);
  const obstacle = whyNotOn(host, info, needs);
  if (obstacle || !runtime) return { room: 0, limit: String(obstacle) };
  // It would ignore the field. What already runs there may stay.
  if (needs.probeEvery && !info.version)
    return { room: 0, limit: 'has an agent too old for probeEvery, so upgrade it' };

  const present = residents.filter(({ state }) => state !== 'failed');
  const rival = present.find(({ service, port }) => port === publicPortOf(needs) && service !== needs.service);
  if (rival && info.advertise) return { room: 0, limit: `forwards port ${rival.port} to ${rival.service}` };
  const addressesHeld = present.filter((instance) => runtimeOf(instance)?.subnet === runtime.subnet).length;
  const limits: Room[] = [
    { room: info.maxInstances - present.length, limit: `is full at ${info.maxInstances}` },
    { room: runtime.addresses - addressesHeld, limit: `has no free address in ${runtime.subnet}` },
  ];
  if (needs.memory) {
    const others = present.filter((instance) => runtimeOf(instance)?.hardware === runtime.hardware);
    const unreserved = others.reduce((free, other) => free - footprint(other), (runtime.hardware ?? info).memory);
    const limit = `has under ${formatMemory(footprint(needs))} of memory to spare`;
    limits.push({ room: Math.floor(unreserved / footprint(needs)), limit });
  }
  return limits.reduce(tighter);
}

export function tighter(a: Room, b: Room): Room {
  const { room, limit } = b.room < a.room ? b : a;
  return { room: Math.max(room, 0), limit };
}
