import type { Service } from '../../model/service.ts';
import { dataSourcesOf } from '../../model/volume.ts';
import { inForce } from '../rollout/in-force.ts';
import type { Catalogue } from '../store/catalogue.ts';

/** Where one instance of a stateful service runs. */
export interface Writer {
  host: string;
  /** Tells the machine from another that is added under its name. Absent until its agent has been heard. */
  agentId?: string;
}

export interface StoredVolume {
  source: string;
  host: string;
}

/** Where a service's data is. It outlives the service, as the data does. */
export interface VolumeRecord {
  /** One, unless several were already running when the service became stateful. */
  writers: Writer[];
  /** All that it has written and that has not been deleted, with the copies that moves leave behind. */
  volumes: StoredVolume[];
}

type Records = Pick<Catalogue, 'services' | 'volumes'>;

/** Of the release that is to run. Empty unless the service is stateful. */
export function sourcesIn({ services }: Records, name: string): string[] {
  const entry = services.get(name);
  return entry ? dataSourcesOf(inForce(entry).service) : [];
}

/** Whether the record has the source where the service last ran. */
export function isCurrent({ writers, volumes }: VolumeRecord, source: string): boolean {
  return volumes.some((volume) => volume.source === source && writers.some(({ host }) => host === volume.host));
}

/** Undefined for a service that is not stateful, and empty for one that has yet to be tied to a host. */
export function writersOf(catalogue: Records, name: string): readonly Writer[] | undefined {
  const sources = sourcesIn(catalogue, name);
  if (sources.length === 0) return undefined;
  const record = catalogue.volumes.all.get(name);
  return record && sources.every((source) => isCurrent(record, source)) ? record.writers : [];
}

export function hostsOf(places: readonly { host: string }[]): string[] {
  return [...new Set(places.map(({ host }) => host))].sort();
}

/** `earlier`, with the sources at each of the hosts. */
export function withVolumes(
  earlier: readonly StoredVolume[],
  sources: readonly string[],
  hosts: readonly string[],
): StoredVolume[] {
  const others = earlier.filter(({ source, host }) => !(sources.includes(source) && hosts.includes(host)));
  return [...others, ...hosts.flatMap((host) => sources.map((source) => ({ source, host })))];
}

/** The service with the limits that hold for it: a stateful one runs no more instances than it has writers. */
export function withLimitsInForce(catalogue: Records, service: Service): Service {
  const writers = writersOf(catalogue, service.name);
  if (!writers) return service;
  const max = Math.max(writers.length, 1);
  const min = max > 1 ? max : Math.min(service.replicas.min, 1);
  return { ...service, replicas: { ...service.replicas, min, max, warm: 0 } };
}
