import type { Change } from '../../state/index.ts';
import type { Entry, Etcd, Guard } from '../etcd/client.ts';
import { Cells } from './cells.ts';
import type { Keyring } from './keyring.ts';
import { CATALOGUE, HEAD, MARKER, type Marker, readMarker } from './layout.ts';

/** The catalogue's keys in etcd at one revision, with their values unopened. */
export interface RawSnapshot {
  revision: number;
  /** From just before, so a write that it guards lands only if the rest is still true. */
  head: string | undefined;
  marker: Marker | undefined;
  markerText: string | undefined;
  keys: Entry[];
}

export interface Snapshot extends RawSnapshot {
  cells: Cells;
  entries: Change[];
}

export async function readRawSnapshot(client: Etcd, signal?: AbortSignal): Promise<RawSnapshot> {
  const head = (await client.get(HEAD, { signal }))?.value;
  const { revision, entries: keys } = await client.range(CATALOGUE, { signal });
  const markerText = keys.find(({ key }) => key === MARKER)?.value;
  return { revision, head, marker: readMarker(markerText), markerText, keys };
}

/** Opens every value or throws, so that nobody acts on a part of the catalogue. */
export function openSnapshot(raw: RawSnapshot, keyring: Keyring): Snapshot {
  const cells = new Cells({ key: keyring.keyFor(raw.marker), isPartial: raw.marker?.sealing });
  // Without a marker nothing says whose the keys are.
  return { ...raw, cells, entries: raw.marker ? cells.read(raw.keys) : [] };
}

/** Holds while the key has that value, or is still absent. */
export function unchanged(key: string, value: string | undefined): Guard {
  return value === undefined ? { key, createRevision: 0 } : { key, value };
}
