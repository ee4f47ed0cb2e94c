import type { DeletedService } from '../../lib/model/deleted-service.ts';
import type { ServiceSite } from '../../lib/model/events.ts';
import type { State } from '../state/index.ts';

/** Returns undefined once none of the service's history is left. */
function remainsOf({ catalogue, store, instances, clock }: State, name: string): DeletedService | undefined {
  const ends = catalogue.sites.names.flatMap((site) => {
    const isDraining = instances.currentSpans(name, site).length > 0;
    const until = isDraining ? clock.now() : store.cycles.lastTime({ service: name, site });
    return until === undefined ? [] : { site, until };
  });
  if (ends.length === 0) return undefined;
  return { name, until: Math.max(...ends.map(({ until }) => until)), sites: ends.map(({ site }) => site) };
}

/** The deleted services whose history stays, by name. */
export function deletedServices(state: State): DeletedService[] {
  const names = state.store.shared.everApplied().filter((name) => !state.catalogue.services.has(name));
  return names.flatMap((name) => remainsOf(state, name) ?? []);
}

/** As `Catalogue.serviceAt`, but it also takes a deleted service whose history stays. */
export function historyAt(state: State, name: string, site: string): ServiceSite {
  const { catalogue } = state;
  const isDeleted = !catalogue.services.has(name) && remainsOf(state, name) !== undefined;
  return isDeleted ? { service: name, site: catalogue.sites.named(site) } : catalogue.serviceAt(name, site);
}
