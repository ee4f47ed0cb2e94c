import type { Service } from '../../lib/model/service.ts';
import { dataSourcesOf, type Volume, volumesOf } from '../../lib/model/volume.ts';
import type { Catalogue } from './catalogue.ts';
import type { ServiceEntry, StoredVolume, VolumeRecord, Writer } from './entries.ts';
import { inForce, memoized, revisionsIn, stopsFirstIn } from './specs.ts';

export const NO_RECORD: VolumeRecord = { writers: [], volumes: [] };

type Records = Pick<Catalogue, 'services' | 'volumes'>;

// Every question about a target asks this.
const sourcesOf = memoized((entry: ServiceEntry) => dataSourcesOf(inForce(entry).service));

/** Returns the data sources of the release that is to run: none unless the service is stateful. */
export function sourcesIn({ services }: Records, name: string): string[] {
  const entry = services.get(name);
  return entry ? sourcesOf(entry) : [];
}

/** Returns the volumes of the stored revision, and of the one that a rollback leads to. */
export function mountedIn(entry: ServiceEntry | undefined): Volume[] {
  return revisionsIn(entry).flatMap(({ service }) => volumesOf(service));
}

/** The hosts that have the source's data, which is not an old copy. */
export function hostsWith({ volumes }: VolumeRecord, source: string): string[] {
  return hostsOf(volumes.filter((volume) => volume.source === source && !volume.isOld));
}

/** Undefined for a service that is not stateful, and empty for one that is bound to no host yet. */
export function writersOf(catalogue: Records, name: string): readonly Writer[] | undefined {
  const sources = sourcesIn(catalogue, name);
  if (sources.length === 0) return undefined;
  const record = catalogue.volumes.get(name) ?? NO_RECORD;
  const isWithWriter = (source: string): boolean =>
    record.writers.some(({ host }) => hostsWith(record, source).includes(host));
  return sources.every(isWithWriter) ? record.writers : [];
}

export function hostsOf(places: readonly { host: string }[]): string[] {
  return [...new Set(places.map(({ host }) => host))].sort();
}

/** `earlier`, with the sources' data on just these hosts. What other hosts have of them is then old. */
export function withVolumes(
  earlier: readonly StoredVolume[],
  sources: readonly string[],
  hosts: readonly string[],
): StoredVolume[] {
  const others = earlier.filter(({ source, host }) => !(sources.includes(source) && hosts.includes(host)));
  const isMoved = ({ source }: StoredVolume): boolean => sources.includes(source);
  const left = others.map((volume): StoredVolume => (isMoved(volume) ? { ...volume, isOld: true } : volume));
  return [...left, ...hosts.flatMap((host) => sources.map((source) => ({ source, host })))];
}

/** The service with the limits that hold for it: a stateful one runs no more instances than it has writers. */
export function withLimitsInForce(catalogue: Records, service: Service): Service {
  const writers = writersOf(catalogue, service.name);
  if (!writers) {
    // A rollback can put a release that stops first under limits that were applied for one that does not.
    const entry = service.replicas.warm ? catalogue.services.get(service.name) : undefined;
    return entry && stopsFirstIn(entry) ? { ...service, replicas: { ...service.replicas, warm: 0 } } : service;
  }
  const max = Math.max(writers.length, 1);
  const min = max > 1 ? max : Math.min(service.replicas.min, 1);
  return { ...service, replicas: { ...service.replicas, min, max, warm: 0 } };
}

/** Returns the names of the stateful services that are bound to the host. */
export function servicesBoundTo(catalogue: Records, host: string): string[] {
  return [...catalogue.services.keys()].filter((name) => hostsOf(writersOf(catalogue, name) ?? []).includes(host));
}
