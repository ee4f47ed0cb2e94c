import type { ServiceSite } from '../../lib/model/events.ts';
import type { Deploy } from '../../lib/model/instance.ts';
import { figureOf, type State } from '../state/index.ts';

const STARTS_KEPT = 9;
// Until one has been measured.
const ASSUMED_MS = { start: 1000, resume: 100 };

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
  const recent = new Map<string, { seconds: number[]; median: number }>();
  const secondsOf = ({ pull, boot, probe }: Deploy): number => (pull + boot + probe) / 1000;
  const keep = (service: string, seconds: number[]): void =>
    void recent.set(service, { seconds, median: figureOf(seconds)?.median ?? 0 });
  state.events.on('service', ({ name, entry }) => !entry && recent.delete(name));
  state.events.on('deploy', (deploy) => {
    const known = recent.get(deploy.service);
    if (known) keep(deploy.service, [secondsOf(deploy), ...known.seconds].slice(0, STARTS_KEPT));
  });
  return (service) => {
    if (!recent.has(service) && state.catalogue.services.has(service))
      keep(service, lastDeploys(state, service, STARTS_KEPT).map(secondsOf));
    return recent.get(service)?.median ?? 0;
  };
}

/** Returns a function that gives the milliseconds until one more instance would be ready, which a warm one shortens. */
export function watchNextStart(
  { events, instances, clock }: State,
  startupSeconds: (service: string) => number,
): (subject: ServiceSite) => number {
  /** By instance, when it left the warm pool. */
  const resumedAt = new Map<string, number>();
  /** By service, the latest first. */
  const resumes = new Map<string, number[]>();
  events.on('service', ({ name, entry }) => !entry && resumes.delete(name));
  events.on('instance', ({ id, service }, before, after) => {
    const since = before?.state === 'warm' ? clock.monotonic() : resumedAt.get(id);
    if (since === undefined) return;
    if (after?.state === 'starting') return void resumedAt.set(id, since);
    resumedAt.delete(id);
    if (after?.state === 'ready')
      resumes.set(service, [clock.monotonic() - since, ...(resumes.get(service) ?? [])].slice(0, STARTS_KEPT));
  });
  return ({ service, site }) => {
    const startMs = 1000 * startupSeconds(service) || ASSUMED_MS.start;
    const hasWarm = instances.ofService(service).some((each) => each.state === 'warm' && each.site === site);
    return hasWarm ? Math.min(figureOf(resumes.get(service))?.median ?? ASSUMED_MS.resume, startMs) : startMs;
  };
}
