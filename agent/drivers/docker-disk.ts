import { statfs } from 'node:fs/promises';
import type Docker from 'dockerode';
import { EdgetideError } from '../../lib/model/errors.ts';
import { formatSize } from '../../lib/model/units.ts';
import { fullDiskProblem, hasUnder } from '../disk.ts';
import type { DriverContext } from './driver.ts';

const CHECK_EVERY_MS = 1000;
const LEAST_FREE_BYTES = 2 ** 20;
const KEPT_FOR_DEPLOYS_BYTES = 2 * 2 ** 30;

/** Docker never evicts, so pulling ahead must stop before it fills the disk. A disk that is out of sight passes. */
export async function checkSpareDisk(docker: Docker): Promise<void> {
  const dir = await rootOf(docker);
  const disk = await statfs(dir).catch(() => undefined);
  const free = disk ? disk.bavail * disk.bsize : Infinity;
  if (free >= KEPT_FOR_DEPLOYS_BYTES) return;
  const problem = `The disk that holds ${dir} has under ${formatSize(KEPT_FOR_DEPLOYS_BYTES)} free, which is kept for deploys.`;
  throw new EdgetideError('unavailable', problem, 'Free some space on it, as with `docker image prune --all`.');
}

/** Watches the disk of Docker's images, containers and volumes, which need not be the agent's own. */
export class DockerDisk {
  problem: string | undefined;
  readonly #timer: NodeJS.Timeout;

  static async open(docker: Docker, context: DriverContext): Promise<DockerDisk> {
    return new DockerDisk(await rootOf(docker), context);
  }

  private constructor(dir: string, { onChanged, warn }: DriverContext) {
    const check = (): void => {
      const before = this.problem;
      const remedy = 'Free some space there, as with `docker image prune --all`.';
      this.problem = hasUnder(LEAST_FREE_BYTES, dir) ? fullDiskProblem(dir, remedy) : undefined;
      if (this.problem === before) return;
      if (this.problem) warn(this.problem);
      onChanged?.();
    };
    check();
    this.#timer = setInterval(check, CHECK_EVERY_MS).unref();
  }

  close(): void {
    clearInterval(this.#timer);
  }
}

async function rootOf(docker: Docker): Promise<string> {
  return ((await docker.info()) as { DockerRootDir: string }).DockerRootDir;
}
