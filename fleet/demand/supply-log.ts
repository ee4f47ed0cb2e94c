import { buildCapacity } from '../../lib/model/capacity.ts';
import { topicOf } from '../../lib/model/events.ts';
import { isInRotation } from '../../lib/model/instance.ts';
import { intervalStart } from '../../lib/model/interval.ts';
import type { Cancel } from '../../lib/support/clock.ts';
import type { Routing } from '../dns/index.ts';
import type { State } from '../state/index.ts';

/**
 * Stores what stands ready at the middle of each interval. By then its forecast has come or been given up on, and the
 * work does not delay the round of decisions at its start.
 */
export class SupplyLog {
  readonly #state: State;
  readonly #routing: Routing;
  readonly #forecasts = new Map<string, number>();
  #cancel: Cancel | undefined;

  constructor(state: State, routing: Routing) {
    this.#state = state;
    this.#routing = routing;
    state.events.on('announced', (event) => {
      if (event.type === 'decision' && event.forecast !== null) this.#forecasts.set(topicOf(event), event.forecast);
    });
  }

  intervalBegan(now: number): void {
    const { interval } = this.#state;
    const time = intervalStart(now, interval);
    this.#forecasts.clear();
    this.#cancel?.();
    this.#cancel = this.#state.clock.after(Math.max(time + interval * 500 - now, 0), () => this.#store(time, interval));
  }

  #store(time: number, interval: number): void {
    const { store, targets, leadership } = this.#state;
    if (!leadership.leads) return;
    store.record(() => {
      const { services, sites } = store.catalogue;
      for (const [name, { service }] of services) {
        const serving = this.#state.served(name).filter(isInRotation);
        const capacity = serving.reduce((sum, { build }) => sum + buildCapacity(service, build, interval), 0);
        for (const site of sites.names) {
          const subject = { service: name, site };
          // What serves the site's clients, wherever it runs.
          const ready = this.#routing.flows(name).get(site)?.ready ?? 0;
          store.cycles.addSupply({
            ...subject,
            time,
            ready,
            desired: targets.at(service, site).count,
            capacity: serving.length > 0 ? (capacity * ready) / serving.length : 0,
            forecast: this.#forecasts.get(topicOf(subject)) ?? null,
          });
        }
      }
    });
  }
}
