import type { ImageSource } from '../../../lib/model/instance.ts';
import type { ImageCache } from '../../../repository/cache.ts';
import type { Platform } from '../../../repository/find-unikernel.ts';
import type { PullOptions } from '../driver.ts';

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
