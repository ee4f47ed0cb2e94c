import { DEFAULT_SITE, type FleetEvent } from '../model/events.ts';
import type { Tick } from './clock.ts';
import { namesOf } from './dns-table.ts';
import type { Store } from './store/store.ts';

// Every start and every new service begins with one partial interval, which is no cause for alarm.
const GAPS_TO_BE_STALE = 2;

interface Latest {
  demand: number | null;
  gapsInARow: number;
}

type Reading = Extract<FleetEvent, { type: 'sample' | 'gap' }>;

/** Turns an interval's counts into one stored sample, or gap, per service. */
export class Sampler {
  readonly #store: Store;
  /** Holds the services that existed when the current interval began. */
  #latest = new Map<string, Latest>();

  constructor(store: Store) {
    this.#store = store;
  }

  demand(service: string): number | null {
    return this.#latest.get(service)?.demand ?? null;
  }

  isStale(service: string): boolean {
    return (this.#latest.get(service)?.gapsInARow ?? 0) >= GAPS_TO_BE_STALE;
  }

  forget(service: string): void {
    this.#latest.delete(service);
  }

  take({ time, interval, flaw }: Tick, counts: ReadonlyMap<string, number> | undefined): Reading[] {
    const readings = [...this.#store.catalogue.services.values()].map(({ service }): Reading => {
      const sample = { service: service.name, site: DEFAULT_SITE, time, interval };
      const previous = this.#latest.get(service.name);
      if (previous && counts && !flaw) {
        const demand = namesOf(service).reduce((sum, name) => sum + (counts.get(name) ?? 0), 0);
        this.#latest.set(service.name, { demand, gapsInARow: 0 });
        return { type: 'sample', ...sample, demand };
      }
      this.#latest.set(service.name, { demand: null, gapsInARow: (previous?.gapsInARow ?? 0) + 1 });
      const reason = flaw ?? (counts ? 'the service was added during it' : 'no name server listened throughout it');
      return { type: 'gap', ...sample, demand: null, reason, stale: this.isStale(service.name) };
    });
    this.#store.record(() => {
      for (const reading of readings) this.#store.history.addSample(reading);
    });
    return readings;
  }
}
