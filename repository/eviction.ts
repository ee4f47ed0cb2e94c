import type { Content } from './digest.ts';

export interface Tenant {
  key: string;
  blobs: readonly Content[];
  usedAt: number;
}

/** A blob that several images share counts once. */
export function bytesOf(blobs: readonly Content[]): number {
  const sizes = new Map<string, number>();
  for (const { digest, size } of blobs) sizes.set(digest, Math.max(size, sizes.get(digest) ?? 0));
  return [...sizes.values()].reduce((sum, size) => sum + size, 0);
}

/** Which of the `unused` images must go, least recently used first, for the rest and `kept` to fit in `limit`. */
export function chooseEvictions(unused: readonly Tenant[], kept: readonly Content[], limit: number): string[] {
  const keptDigests = new Set(kept.map(({ digest }) => digest));
  // To drop an image whose every blob stays would free nothing.
  const queue = unused
    .filter(({ blobs }) => blobs.some(({ digest }) => !keptDigests.has(digest)))
    .sort((a, b) => a.usedAt - b.usedAt);
  const fitsFrom = (first: number): boolean =>
    bytesOf([...kept, ...queue.slice(first).flatMap(({ blobs }) => blobs)]) <= limit;
  let count = 0;
  while (count < queue.length && !fitsFrom(count)) count++;
  return queue.slice(0, count).map(({ key }) => key);
}
