import { codeOf, EdgetideError, messageOf } from '../lib/model/errors.ts';
import { formatSize } from '../lib/model/units.ts';

const FREE_SPACE = 'Free some space on it, or give the agent another disk with --image-dir.';

export function diskFailure(error: unknown, dir: string): EdgetideError {
  if (error instanceof EdgetideError) return error;
  if (codeOf(error) === 'ENOSPC' || codeOf(error) === 'EDQUOT') {
    return new EdgetideError('unavailable', `The disk that holds ${dir} is full.`, FREE_SPACE);
  }
  const remedy = 'Make the folder writable for the agent, or give it another with --image-dir.';
  return new EdgetideError('unavailable', `Cannot use the image cache in ${dir}: ${messageOf(error)}.`, remedy);
}

export interface Room {
  image: string;
  dir: string;
  /** The image alone. */
  size: number;
  /** With all that cannot be evicted. */
  needed: number;
  limit: number;
  capacity: number;
}

export function checkRoom({ image, dir, size, needed, limit, capacity }: Room): void {
  const lead = `The image ${image} needs ${formatSize(size)}`;
  if (size > limit) {
    const problem = `${lead}, and the image cache may hold ${formatSize(limit)}.`;
    throw new EdgetideError('invalid', problem, 'Raise the agent’s --image-cache-size.');
  }
  if (needed > limit) {
    const problem = `${lead}, and images in use take ${formatSize(needed - size)} of the cache’s ${formatSize(limit)}.`;
    throw new EdgetideError('unavailable', problem, 'Raise the agent’s --image-cache-size, or run fewer images on it.');
  }
  if (needed > capacity) {
    const problem = `The disk that holds ${dir} is full. ${lead}, which is ${formatSize(needed - capacity)} too much.`;
    throw new EdgetideError('unavailable', problem, FREE_SPACE);
  }
}
