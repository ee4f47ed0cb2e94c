import type { Deploy } from '../../lib/model/instance.ts';
import type { State, Store } from '../state/index.ts';

const STARTS_KEPT = 9;

/** How long each service has lately taken from an order to a ready instance. */
export class Startups {
  readonly #store: Store;
  readonly #recent = new Map<string, number[]>();

  constructor({ store, events }: Pick<State, 'store' | 'events'>) {
    this.#store = store;
    events.on('service', ({ name, entry }) => !entry && this.#recent.delete(name));
    events.on('deploy', (deploy) => {
      const recent = this.#recent.get(deploy.service);
      if (recent) this.#recent.set(deploy.service, [...recent, secondsOf(deploy)].slice(-STARTS_KEPT));
    });
  }

  /** The median of its last starts, so that one slow pull does not count; 0 before the first. */
  seconds(service: string): number {
    if (!this.#store.catalogue.services.has(service)) return 0;
    const recent = this.#recent.get(service) ?? this.#stored(service);
    this.#recent.set(service, recent);
    return recent.toSorted((a, b) => a - b)[(recent.length - 1) >> 1] ?? 0;
  }

  #stored(service: string): number[] {
    const { catalogue, history } = this.#store;
    const deploys = catalogue.sites.names.flatMap((site) => history.deploys({ service, site }, STARTS_KEPT));
    return deploys
      .sort((a, b) => a.time - b.time)
      .slice(-STARTS_KEPT)
      .map(secondsOf);
  }
}

function secondsOf({ pull, boot, probe }: Deploy): number {
  return (pull + boot + probe) / 1000;
}
