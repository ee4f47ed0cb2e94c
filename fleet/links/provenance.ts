import { statSync } from 'node:fs';
import type { Store } from '../store/store.ts';
import { spareUnknown, storedInstances } from './sparing.ts';

const KEY = 'provenance/1';

/** A store's note on where it comes from. */
export interface Provenance {
  /** Identifies the file in which the store last led. A store that finds itself in another file is a copy. */
  file: string;
  /** When the backup was made, until the owner has confirmed the restore. */
  backupOf?: string;
}

export function provenanceOf(store: Store): Provenance | undefined {
  return store.replica.get(KEY) as Provenance | undefined;
}

export function setProvenance(store: Store, provenance: Provenance): void {
  store.replica.set(KEY, provenance);
}

/** A rename and a reboot keep this, and a copy changes it. The time is in it since inode numbers are used again. */
export function fileIdOf({ path }: Store): string {
  const { ino, birthtimeNs } = statSync(path, { bigint: true });
  return `${ino}-${birthtimeNs}`;
}

/** For a store that has just been unpacked from a backup, which was made at `created`. */
export function markRestored(store: Store, created: string): void {
  spareUnknown(store, storedInstances(store));
  store.writeNow(() => setProvenance(store, { file: '', backupOf: created }));
}
