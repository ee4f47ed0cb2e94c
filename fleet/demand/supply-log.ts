import { buildCapacity } from '../../lib/model/capacity.ts';
import type { Decision } from '../../lib/model/decision.ts';
import { topicOf } from '../../lib/model/events.ts';
import { isInRotation } from '../../lib/model/instance.ts';
import { intervalStart } from '../../lib/model/interval.ts';
import type { Fleet } from '../index.ts';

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

  decided(decision: Decision): void {
    if (decision.forecast !== null) this.#forecasts.set(topicOf(decision), decision.forecast);
  }

  close(): void {
    clearTimeout(this.#timer);
  }

  #store(time: number, interval: number): void {
    const { store, reconciler, targets, leadership } = this.#fleet;
    if (!leadership.leads) return;
    store.record(() => {
      const { services, sites } = store.catalogue;
      for (const [name, { service }] of services) {
        const serving = reconciler.served(name).filter(isInRotation);
        const capacity = serving.reduce((sum, { build }) => sum + buildCapacity(service, build, interval), 0);
        for (const site of sites.names) {
          const subject = { service: name, site };
          // With sites, what serves a site's clients, wherever it runs.
          const ready = sites.inUse ? (reconciler.routing.flows(name).get(site)?.ready ?? 0) : serving.length;
          store.cycles.addSupply({
            ...subject,
            time,
            ready,
            desired: targets.at(service, site).count,
            capacity: ready > 0 ? (capacity * ready) / serving.length : 0,
            forecast: this.#forecasts.get(topicOf(subject)) ?? null,
          });
        }
      }
    });
  }
}
