import { setImmediate as breathe } from 'node:timers/promises';
import { type ProcessStat, processIds, statOf } from './procfs.ts';

const PROCESSES_PER_BREATH = 100;

async function scan(): Promise<Map<number, ProcessStat[]>> {
  const living: ProcessStat[] = [];
  for (const [i, pid] of processIds().entries()) {
    if (i % PROCESSES_PER_BREATH === 0) await breathe();
    const stat = statOf(pid);
    if (stat && !stat.zombie) living.push(stat);
  }
  return Map.groupBy(living, ({ group }) => group);
}

/** Finding a group's members means reading all of /proc, so everyone who asks at about the same time shares one scan. */
export class ProcessGroups {
  #running: Promise<unknown> | undefined;
  #latest: Promise<Map<number, ProcessStat[]>> = Promise.resolve(new Map());
  #began = -Infinity;

  /** The living members, as of a scan that began no earlier than `since` on the monotonic clock. */
  async members(group: number, since: number): Promise<ProcessStat[]> {
    while (this.#began < since && this.#running) await this.#running;
    if (this.#began < since) {
      this.#began = performance.now();
      this.#latest = scan();
      this.#running = Promise.allSettled([this.#latest]).then(() => {
        this.#running = undefined;
      });
    }
    return (await this.#latest).get(group) ?? [];
  }
}
