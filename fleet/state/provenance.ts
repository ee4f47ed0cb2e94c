import { existsSync, rmSync } from 'node:fs';
import type { Instance } from '../../lib/model/instance.ts';
import type { HostEntry } from './entries.ts';
import { outdatedMark, PROVENANCE_KEY } from './store/repair.ts';
import type { Store } from './store/store.ts';

/** A store's note on where it comes from. */
export interface Provenance {
  /** Identifies the file in which the store last led. A store that finds itself in another file is a copy. */
  file: string;
  /** When the backup was made, until the owner has confirmed the restore. */
  backupOf?: string;
}

export function provenanceOf(store: Store): Provenance | undefined {
  return store.replica.get(PROVENANCE_KEY) as Provenance | undefined;
}

export function setProvenance(store: Store, provenance: Provenance): void {
  store.replica.set(PROVENANCE_KEY, provenance);
}

/** For a store that has just been unpacked from a backup, which was made at `created`. */
export function markRestored(store: Store, created: string | undefined): void {
  spareUnknown(store, storedInstances(store));
  store.writeNow(() => setProvenance(store, { file: '', backupOf: created }));
}

/** Treats a store as restored if it has taken the place of an unusable one, or was rebuilt with losses. */
export function noteIfOutdated(store: Store): void {
  const mark = outdatedMark(store.path);
  if (!existsSync(mark)) return;
  markRestored(store, provenanceOf(store)?.backupOf);
  rmSync(mark);
}

/** Whether the instance must stay until the owner has confirmed a restore. A failed one has nothing left to lose. */
export function isSpared({ id, state }: Instance, host: HostEntry | undefined): boolean {
  const spared = host?.spared;
  if (!spared || state === 'failed') return false;
  return 'only' in spared ? spared.only.includes(id) : !spared.except.includes(id);
}

/**
 * Marks each host of a store that may be out of date, so that every instance there is spared but the `known` ones. The
 * mark is in the host's entry, so it goes to etcd with the fleet, and is overwritten if the store copies etcd.
 */
export function spareUnknown(store: Store, known: readonly Instance[]): void {
  const changes = lastingHosts(store).map((entry) => {
    const own = known.filter((instance) => instance.host === entry.name && !isSpared(instance, entry));
    const value: HostEntry = { ...entry, spared: { except: own.map(({ id }) => id) } };
    return { kind: 'hosts' as const, key: entry.name, value };
  });
  store.writeNow(() => store.shared.put(changes));
  store.catalogue.adopt(changes);
}

/** The hosts whose agents outlive an orchestrator. */
export function lastingHosts(store: Store): HostEntry[] {
  return [...store.catalogue.hosts.values()].filter(({ transient }) => !transient);
}

export function storedInstances(store: Store): Instance[] {
  return [...store.instances.all().values()].map(({ reported }) => reported);
}
