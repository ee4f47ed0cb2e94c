import type { Deploy } from '../../lib/model/instance.ts';
import type { State } from '../state/index.ts';
import { figureOf } from '../state/index.ts';

const STARTS_KEPT = 9;

/**
 * Returns a function that gives the seconds from a command to a ready instance: the median of a service's last starts,
 * so that one slow pull does not count, or 0 before the first.
 */
export function watchStartups({ store, catalogue, events }: State): (service: string) => number {
  const recent = new Map<string, Deploy[]>();
  events.on('service', ({ name, entry }) => !entry && recent.delete(name));
  events.on('deploy', (deploy) => {
    const deploys = recent.get(deploy.service);
    if (deploys) recent.set(deploy.service, [...deploys, deploy].slice(-STARTS_KEPT));
  });
  const stored = (service: string): Deploy[] =>
    catalogue.sites.names.flatMap((site) => store.history.deploys({ service, site }, STARTS_KEPT));
  return (service) => {
    if (!catalogue.services.has(service)) return 0;
    const deploys = (recent.get(service) ?? stored(service).sort((a, b) => a.time - b.time)).slice(-STARTS_KEPT);
    recent.set(service, deploys);
    return figureOf(deploys.map(({ pull, boot, probe }) => (pull + boot + probe) / 1000))?.median ?? 0;
  };
}
