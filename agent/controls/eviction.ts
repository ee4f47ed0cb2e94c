import { EdgetideError } from '../../lib/model/errors.ts';
import type { Evicted, EvictionRequest } from '../../lib/model/host-controls.ts';
import type { WantedImage } from '../../lib/model/pull-ahead.ts';
import type { Driver } from '../drivers/driver.ts';
import { can } from '../drivers/driver.ts';
import type { InstanceRecord } from '../lifecycle.ts';

export interface ImageUsers {
  records: readonly InstanceRecord[];
  pulledAhead: readonly WantedImage[];
}

function refuseIfNeeded(wanted: WantedImage, { records, pulledAhead }: ImageUsers): void {
  // A copy under another name is the same image.
  const isSame = ({ runtime, image }: Partial<WantedImage>): boolean =>
    runtime === wanted.runtime && image?.split('@')[1] === wanted.image.split('@')[1];
  const user = records.find(({ stage, spec }) => stage !== 'failed' && isSame(spec));
  if (user) {
    const remedy = `Wait until the service ${user.spec.service} has no instance on this host.`;
    throw new EdgetideError('conflict', `The instance ${user.id} uses ${wanted.image}.`, remedy);
  }
  if (pulledAhead.some(isSame)) {
    const problem = `${wanted.image} is pulled ahead, so it would come back by itself.`;
    throw new EdgetideError('conflict', problem, 'Set `pullAhead: false` in the services that use it.');
  }
}

/** A runtime that the host lacks has no images, so there is nothing to do for it. */
export async function evictImages(
  { images }: EvictionRequest,
  drivers: readonly Driver[],
  users: ImageUsers,
): Promise<Evicted> {
  for (const wanted of images) refuseIfNeeded(wanted, users);
  const all: Evicted = { evicted: [], sharedBytes: 0 };
  for (const driver of drivers.filter((each) => can(each, 'evict'))) {
    const own = new Set(images.filter(({ runtime }) => runtime === driver.runtime).map(({ image }) => image));
    const { evicted, sharedBytes } = await driver.evict([...own]);
    all.evicted.push(...evicted);
    all.sharedBytes += sharedBytes;
  }
  return all;
}
