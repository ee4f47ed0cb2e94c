import type { Host } from '../model/host.ts';
import { type Instance, isActive } from '../model/instance.ts';
import { offerFor } from '../model/offer.ts';
import type { Needs } from './host-room.ts';

/** Where a host stands in line: `base + each * its instances`, lowest first. Ties spread the service. */
export interface Rank {
  base: number;
  each: number;
}

export const EMPTIEST_FIRST: Rank = { base: 0, each: 1 };
export const FULLEST_FIRST: Rank = { base: 0, each: -1 };

// What an instance with no `resources` is assumed to take from the host that gets it.
const ASSUMED = { cpus: 0.1, memory: 64 * 2 ** 20 };

export function rankValue({ rank, total }: { rank?: Rank; total: number }): number {
  return rank ? rank.base + rank.each * total : 0;
}

/** Ranks a host by how many more such instances both its free CPU and its free memory would hold. */
export function rankByFree({ info, usage }: Host, residents: readonly Instance[], needs: Needs): Rank {
  if (!info) return { base: 0, each: 1 };
  const { cpus = ASSUMED.cpus, memory = ASSUMED.memory } = needs;
  const hardwareOf = (user: Pick<Needs, 'runtime'>): { cpus: number; memory: number } | undefined =>
    offerFor(info, user.runtime)?.hardware;
  const hardware = hardwareOf(needs);
  const present = residents.filter((each) => each.state !== 'failed' && hardwareOf(each) === hardware);
  const reserved = present.reduce((sum, each) => sum + (each.memory ?? 0), 0);
  // Figures do not yet show what is starting, and those of a dom0 never show its guests.
  const measured = hardware ? undefined : usage;
  const unseen = present.filter((each) => !measured || each.state === 'starting').length;
  const machine = hardware ?? info;
  const freeCpus = machine.cpus - (measured?.cpu ?? 0) - unseen * cpus;
  const freeMemory = machine.memory - Math.max(reserved, (measured?.memory ?? 0) + unseen * memory);
  const fitting = Math.round(Math.min(freeCpus / cpus, freeMemory / memory));
  return { base: -fitting - residents.filter(isActive).length, each: 1 };
}
