import { buildCapacity, learns } from '../../lib/model/capacity.ts';
import { topicOf } from '../../lib/model/events.ts';
import { isInRotation } from '../../lib/model/instance.ts';
import { intervalStart } from '../../lib/model/interval.ts';
import type { Cancel } from '../../lib/support/clock.ts';
import type { Routing } from '../dns/index.ts';
import type { State } from '../state/index.ts';
import type { Loads } from './loads.ts';

/**
 * Stores what stands ready at the middle of each interval. By then its forecast has come or been given up on, and the
 * work does not delay the round of decisions at its start. Returns a function to call as an interval begins.
 */
export function logSupply(state: State, routing: Routing, loads: Loads): () => void {
  const { store, targets, leadership, clock } = state;
  const forecasts = new Map<string, number>();
  let cancel: Cancel | undefined;
  state.subscribe(
    (event) => event.type === 'decision' && event.forecast !== null && forecasts.set(topicOf(event), event.forecast),
  );

  function record(time: number, interval: number): void {
    if (!leadership.leads) return;
    store.record(() => {
      const { services, sites } = store.catalogue;
      for (const [name, entry] of services) {
        const service = loads.rated(entry.service);
        const serving = state.served(name).filter(isInRotation);
        const capacity = serving.reduce((sum, { build }) => sum + buildCapacity(service, build, interval), 0);
        for (const site of sites.names) {
          const subject = { service: name, site };
          // What serves the site's clients, wherever it runs.
          const ready = routing.siteRoutes(name).get(site)?.ready ?? 0;
          store.cycles.addSupply({
            ...subject,
            time,
            ready,
            desired: targets.at(service, site).count,
            capacity: learns(service) ? null : (capacity * ready) / (serving.length || 1),
            forecast: forecasts.get(topicOf(subject)) ?? null,
          });
        }
      }
    });
  }

  return () => {
    const { interval } = state;
    const time = intervalStart(clock.now(), interval);
    forecasts.clear();
    cancel?.();
    cancel = clock.after(Math.max(time + interval * 500 - clock.now(), 0), () => record(time, interval));
  };
}
