// One pull, in a fresh process, so that no earlier peak or spare heap hides its cost.
import type { RegistryAccess } from '../../lib/model/image.ts';
import { ImageCache } from '../../repository/cache.ts';
import { megabytesOf } from './support/process-usage.ts';

export interface PullOrder {
  reference: string;
  platform: Parameters<ImageCache['fetch']>[1];
  dir: string;
  access: RegistryAccess;
}

/** Memory is in MB. */
export type PullCost = Record<'added' | 'peak' | 'seconds', number>;

const { reference, platform, dir, access }: PullOrder = JSON.parse(String(process.argv[2]));
const cache = new ImageCache(dir, { limitBytes: 2 ** 32, inUse: () => [] });
const before = megabytesOf(process.pid, 'VmRSS');
const start = performance.now();
await cache.fetch(reference, platform, access, AbortSignal.timeout(300_000));
const seconds = (performance.now() - start) / 1000;
const peak = megabytesOf(process.pid, 'VmHWM');
console.log(JSON.stringify({ added: peak - before, peak, seconds } satisfies PullCost));
