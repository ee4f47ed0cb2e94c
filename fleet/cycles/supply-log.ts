import type { Decision } from '../../model/decision.ts';
import { DEFAULT_SITE } from '../../model/events.ts';
import { intervalStart } from '../../model/interval.ts';
import { capacityPerInterval } from '../../model/units.ts';
import type { Fleet } from '../fleet.ts';

/**
 * Stores what stands ready at the middle of each interval. By then its forecast has come or been given up on, and the
 * work does not delay the round of decisions at its start.
 */
export class SupplyLog {
  readonly #fleet: Fleet;
  readonly #forecasts = new Map<string, number>();
  #timer: NodeJS.Timeout | undefined;

  constructor(fleet: Fleet) {
    this.#fleet = fleet;
  }

  intervalBegan(now: number): void {
    const { interval } = this.#fleet;
    const time = intervalStart(now, interval);
    this.#forecasts.clear();
    this.close();
    this.#timer = setTimeout(() => this.#store(time, interval), Math.max(time + interval * 500 - now, 0));
  }

  decided({ service, forecast }: Decision): void {
    if (forecast !== null) this.#forecasts.set(service, forecast);
  }

  close(): void {
    clearTimeout(this.#timer);
  }

  #store(time: number, interval: number): void {
    const { store, reconciler, targets } = this.#fleet;
    store.record(() => {
      for (const [name, { service }] of store.catalogue.services) {
        const ready = reconciler.served(name).filter(({ state }) => state === 'ready').length;
        store.cycles.addSupply({
          service: name,
          site: DEFAULT_SITE,
          time,
          ready,
          desired: targets.of(service).count,
          capacity: ready * capacityPerInterval(service.capacity, interval),
          forecast: this.#forecasts.get(name) ?? null,
        });
      }
    });
  }
}
