import type { EtcdClient, Guard } from '../etcd/client.ts';
import type { Change } from '../store/mirror.ts';
import { Cells } from './cells.ts';
import { CATALOGUE, HEAD, MARKER, type Marker, readMarker } from './layout.ts';

/** The catalogue in etcd at one revision. */
export interface Snapshot {
  revision: number;
  /** From just before, so a write that it guards lands only if the rest is still true. */
  head: string | undefined;
  marker: Marker | undefined;
  markerText: string | undefined;
  cells: Cells;
  entries: Change[];
}

export async function readSnapshot(client: EtcdClient, signal?: AbortSignal): Promise<Snapshot> {
  const head = (await client.get(HEAD, { signal }))?.value;
  const { revision, entries: keys } = await client.range(CATALOGUE, { signal });
  const markerText = keys.find(({ key }) => key === MARKER)?.value;
  // First, since a newer layout's keys may not be readable.
  const marker = readMarker(markerText);
  const cells = new Cells();
  return { revision, head, marker, markerText, cells, entries: cells.read(keys) };
}

/** Holds while the key has that value, or is still absent. */
export function unchanged(key: string, value: string | undefined): Guard {
  return value === undefined ? { key, createRevision: 0 } : { key, value };
}
