import type { Runtime } from '../model/build.ts';
import type { Host } from '../model/host.ts';
import type { Instance } from '../model/instance.ts';
import { formatMemory } from '../model/units.ts';

export interface Room {
  /** How many more instances fit. */
  room: number;
  /** Why no more than that, to follow the host's name: "has no docker runtime". */
  limit: string;
}

/** `residents` are all of the host's instances, of any service: those that drain still take up room. */
export function roomOn(host: Host, residents: readonly Instance[], needs: { runtime: Runtime; memory?: number }): Room {
  const { info } = host;
  if (host.state !== 'up' || !info) return { room: 0, limit: `is ${host.state}` };
  if (host.leaving) return { room: 0, limit: 'is leaving the fleet' };
  const runtime = info.runtimes.find(({ name }) => name === needs.runtime);
  if (!runtime) return { room: 0, limit: `has no ${needs.runtime} runtime` };

  const present = residents.filter(({ state }) => state !== 'failed');
  const addressesHeld = present.filter((instance) => instance.runtime === needs.runtime).length;
  const limits: Room[] = [
    { room: info.maxInstances - present.length, limit: `is full at ${info.maxInstances}` },
    { room: runtime.addresses - addressesHeld, limit: `has no free address in ${runtime.subnet}` },
  ];
  if (needs.memory) {
    const unreserved = present.reduce((free, { memory = 0 }) => free - memory, info.memory);
    const limit = `has under ${formatMemory(needs.memory)} of memory to spare`;
    limits.push({ room: Math.floor(unreserved / needs.memory), limit });
  }
  return limits.reduce(tighter);
}

export function tighter(a: Room, b: Room): Room {
  const { room, limit } = b.room < a.room ? b : a;
  return { room: Math.max(room, 0), limit };
}
