import type { Deploy } from '../../lib/model/instance.ts';
import { figureOf, type State } from '../state/index.ts';

const STARTS_KEPT = 9;

/** Returns the service's stored deploys over all sites, the latest first. */
export function lastDeploys({ store, catalogue }: State, service: string, most: number): Deploy[] {
  const deploys = catalogue.sites.names.flatMap((site) => store.history.deploys({ service, site }, most));
  return deploys.sort((a, b) => b.time - a.time).slice(0, most);
}

/**
 * Returns a function that gives the seconds from a command to a ready instance: the median of a service's last starts,
 * so that one slow pull does not count, or 0 before the first.
 */
export function watchStartups(state: State): (service: string) => number {
  const recent = new Map<string, Deploy[]>();
  state.events.on('service', ({ name, entry }) => !entry && recent.delete(name));
  state.events.on('deploy', (deploy) => {
    const deploys = recent.get(deploy.service);
    if (deploys) recent.set(deploy.service, [deploy, ...deploys].slice(0, STARTS_KEPT));
  });
  return (service) => {
    if (!state.catalogue.services.has(service)) return 0;
    const deploys = recent.get(service) ?? lastDeploys(state, service, STARTS_KEPT);
    recent.set(service, deploys);
    return figureOf(deploys.map(({ pull, boot, probe }) => (pull + boot + probe) / 1000))?.median ?? 0;
  };
}
