import { existsSync, rmSync } from 'node:fs';
import { outdatedMark, PROVENANCE_KEY } from '../store/file-identity.ts';
import type { Store } from '../store/store.ts';
import { spareUnknown, storedInstances } from './sparing.ts';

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
