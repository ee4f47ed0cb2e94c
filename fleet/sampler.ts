import type { Counting, Counts } from '../model/demand.ts';
import { DEFAULT_SITE, type FleetEvent } from '../model/events.ts';
import type { Service } from '../model/service.ts';
import { capacityPerInterval } from '../model/units.ts';
import type { Tick } from './clock.ts';
import { type ConnectionTally, demandOf, unbackedIn } from './demand.ts';
import { namesOf } from './dns-table.ts';
import type { OutsideDemand } from './outside-demand.ts';
import type { Store } from './store/store.ts';
import type { Targets } from './targets.ts';

// Every start and every new service begins with one partial interval, which is no cause for alarm.
const GAPS_TO_BE_STALE = 2;

interface Latest {
  counts?: Counts;
  unbacked?: number;
  gapsInARow: number;
}

/** All that was counted in one interval. */
export interface Harvest {
  counting: Counting;
  /** By name; undefined if there was a moment when nothing listened. */
  lookups: ReadonlyMap<string, number> | undefined;
  /** By service. */
  connections: ReadonlyMap<string, ConnectionTally>;
  outside?: OutsideDemand;
}

type Reading = Extract<FleetEvent, { type: 'sample' | 'gap' }>;

/** Turns an interval's counts into one stored sample, or gap, per service. */
export class Sampler {
  readonly #store: Store;
  readonly #targets: Targets;
  /** Holds the services that existed when the current interval began. */
  #latest = new Map<string, Latest>();

  constructor(store: Store, targets: Targets) {
    this.#store = store;
    this.#targets = targets;
  }

  /** Undefined after a gap. */
  counts(service: string): Counts | undefined {
    return this.#latest.get(service)?.counts;
  }

  demand(service: string): number | null {
    return this.counts(service)?.demand ?? null;
  }

  /** The part of the last demand that was only lookups, which anyone can send. */
  unbacked(service: string): number {
    return this.#latest.get(service)?.unbacked ?? 0;
  }

  isStale(service: string): boolean {
    return (this.#latest.get(service)?.gapsInARow ?? 0) >= GAPS_TO_BE_STALE;
  }

  forget(service: string): void {
    this.#latest.delete(service);
  }

  take(tick: Tick, harvest: Harvest): Reading[] {
    const readings = [...this.#store.catalogue.services.values()].map(({ service }): Reading => {
      const sample = { service: service.name, site: DEFAULT_SITE, time: tick.time, interval: tick.interval };
      const counts = this.#count(service, tick, harvest);
      if (typeof counts !== 'string') {
        const capacity = capacityPerInterval(service.capacity, tick.interval);
        const unbacked = harvest.outside?.has(service.name) ? 0 : unbackedIn(counts, harvest.counting, capacity);
        this.#latest.set(service.name, { counts, unbacked, gapsInARow: 0 });
        return { type: 'sample', ...sample, demand: counts.demand };
      }
      this.#latest.set(service.name, { gapsInARow: (this.#latest.get(service.name)?.gapsInARow ?? 0) + 1 });
      return { type: 'gap', ...sample, demand: null, reason: counts, stale: this.isStale(service.name) };
    });
    this.#store.record(() => {
      for (const reading of readings) this.#store.history.addSample(reading);
    });
    return readings;
  }

  /** Or else the reason for a gap. */
  #count(service: Service, { interval, flaw }: Tick, harvest: Harvest): Counts | string {
    if (flaw) return flaw;
    if (!harvest.lookups) return 'no name server listened throughout it';
    if (!this.#latest.has(service.name)) return 'the service was added during it';
    const lookups = namesOf(service).reduce((sum, name) => sum + (harvest.lookups?.get(name) ?? 0), 0);
    const connections = harvest.connections.get(service.name);
    const counted = connections?.uncounted ? null : (connections?.count ?? 0);
    if (harvest.outside?.has(service.name)) {
      const demand = harvest.outside.demand(service.name, interval, performance.now());
      return demand === null
        ? 'no recent figure of its outside demand came'
        : { demand, lookups, connections: counted };
    }
    const capacity = capacityPerInterval(service.capacity, interval);
    const instances = this.#targets.of(service).count;
    const demand = demandOf(harvest.counting, { lookups, connections, capacity, instances });
    if (demand === null) return 'a host’s connections went unheard for part of it';
    return { demand, lookups, connections: counted };
  }
}
