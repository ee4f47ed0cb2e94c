import { statfs } from 'node:fs/promises';
import type Docker from 'dockerode';
import { EdgetideError } from '../../model/errors.ts';
import { formatSize } from '../../repository/size.ts';

const KEPT_FOR_DEPLOYS_BYTES = 2 * 2 ** 30;

/** Docker never evicts, so pulling ahead must stop before it fills the disk. A disk that is out of sight passes. */
export async function checkSpareDisk(docker: Docker): Promise<void> {
  const { DockerRootDir: dir } = (await docker.info()) as { DockerRootDir: string };
  const disk = await statfs(dir).catch(() => undefined);
  const free = disk ? disk.bavail * disk.bsize : Infinity;
  if (free >= KEPT_FOR_DEPLOYS_BYTES) return;
  const problem = `The disk that holds ${dir} has under ${formatSize(KEPT_FOR_DEPLOYS_BYTES)} free, which is kept for deploys.`;
  throw new EdgetideError('unavailable', problem, 'Free some space on it, as with `docker image prune --all`.');
}
