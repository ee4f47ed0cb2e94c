import { instanceCapacity, namesInUse } from '../../lib/model/capacity.ts';
import { type Service, stopsFirst } from '../../lib/model/service.ts';
import { dataSourcesOf } from '../../lib/model/volume.ts';
import type { ServiceEntry } from './entries.ts';

/** What is to run. A rollback leaves the owner's definition in the catalogue, and runs the one before it. */
export function inForce(entry: ServiceEntry): ServiceEntry {
  return (entry.rollout?.state === 'rolled-back' && entry.rollout.base) || entry;
}

/** The stored revision, and the one that a rollback leads to. */
export function revisionsIn(entry: ServiceEntry | undefined): ServiceEntry[] {
  return [entry, entry?.rollout?.base].filter((each) => each !== undefined);
}

/** Also while a rollout leads away from a stateful release, since a rollout by steps could start more of that. */
export function stopsFirstIn(entry: ServiceEntry): boolean {
  const base = entry.rollout?.state === 'running' ? entry.rollout.base : undefined;
  return stopsFirst(inForce(entry).service) || (base !== undefined && dataSourcesOf(base.service).length > 0);
}

/** The service as sizing must see it. While a rollout runs, either side may have to carry the whole count. */
export function sizedAs({ service, rollout }: ServiceEntry, interval: number): Service {
  if (!rollout?.base) return service;
  const old = rollout.base.service;
  const isOldWeaker = instanceCapacity(old, interval) < instanceCapacity(service, interval);
  if (rollout.state === 'running' && !isOldWeaker) return service;
  return { ...service, capacity: old.capacity, use: old.use, builds: old.builds, goal: old.goal, base: old.base };
}

/** The service as DNS must see it: a build keeps its name for as long as it may run. */
export function answeringAs(entry: ServiceEntry): Service {
  const { service, rollout } = entry;
  if (!rollout?.base) return service;
  return {
    ...service,
    use: namesInUse(inForce(entry).service),
    builds: { ...rollout.base.service.builds, ...service.builds },
  };
}

/** The service as certificates must see it: a release that has `tls` keeps it for as long as it may run. */
export function certifiedAs({ service, rollout }: ServiceEntry): Service {
  return !service.tls && rollout?.base?.service.tls ? rollout.base.service : service;
}
