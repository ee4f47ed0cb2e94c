// Where a host keeps its unikernel images. All runtimes that boot them share one cache, and so one limit.

import { accessSync, constants, existsSync, statSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { EdgetideError } from '../../lib/model/errors.ts';
import type { ImageSource } from '../../lib/model/instance.ts';
import { type CachedImage, ImageCache } from '../../repository/cache.ts';
import { makeTraversable } from '../../repository/cache-folder.ts';
import type { Platform } from '../../repository/remote-image.ts';
import type { DriverContext, PullOptions } from '../drivers/driver.ts';

const caches = new WeakMap<DriverContext, ImageCache>();

function withAncestors(path: string): string[] {
  return path === dirname(path) ? [path] : [path, ...withAncestors(dirname(path))];
}

/**
 * Throws unless the agent could keep images there. A `reader` is a program that runs as a user of its own, and must be
 * able to read them too. Returns the whole path.
 */
export function checkImageDir(given: string, reader?: string): string {
  const path = resolve(given);
  const existing = withAncestors(path).filter((folder) => existsSync(folder));
  try {
    accessSync(existing[0] ?? path, constants.W_OK);
  } catch {
    const remedy = 'Run the agent as root, or give --image-dir a folder of its own.';
    throw new EdgetideError('invalid', `This user cannot keep images in ${path}.`, remedy);
  }
  const closed = existing.find((folder) => (statSync(folder).mode & constants.S_IXOTH) === 0);
  if (reader && closed) {
    const problem = `${reader} runs as a user of its own, who cannot pass through ${closed} to the images.`;
    throw new EdgetideError('invalid', problem, `Run \`chmod o+x ${closed}\`, or choose another --image-dir.`);
  }
  return path;
}

/** Returns the agent's own folder in `imageDir`, and the cache in it. */
export function openImageCache(
  context: DriverContext,
  imageDir: string,
  limitBytes: number,
): { root: string; cache: ImageCache } {
  const { agentId, imagesInUse: inUse, onEvicted } = context;
  const root = join(imageDir, agentId);
  makeTraversable(root);
  const cache = caches.get(context) ?? new ImageCache(join(root, 'cache'), { limitBytes, inUse, onEvicted });
  caches.set(context, cache);
  return { root, cache };
}

export async function pullIntoCache(
  cache: ImageCache,
  image: string,
  platform: Platform,
  signal: AbortSignal,
  { access, ahead, onDownload, onProgress }: PullOptions = {},
): Promise<ImageSource> {
  if (!cache.get(image, platform)) await onDownload?.();
  // A fetch would count as a use, and so change which image is evicted next.
  else if (ahead) return 'local';
  return cache.fetch(image, platform, access, signal, onProgress);
}

/** Returns an image that was pulled for a start. */
export function pulledImage(cache: ImageCache, image: string | undefined, platform: Platform): CachedImage {
  const found = cache.get(image ?? '', platform);
  if (found) return found;
  throw new EdgetideError('unavailable', 'The image has left the cache.', 'The next try pulls it again.');
}
