import { statfs } from 'node:fs/promises';
import type Docker from 'dockerode';
import { EdgetideError } from '../../../lib/model/errors.ts';
import type { Evicted } from '../../../lib/model/host-controls.ts';
import { formatSize } from '../../../lib/model/units.ts';
import { fullDiskProblem, hasUnder } from '../../disk.ts';
import type { DriverContext } from '../driver.ts';
import { engineMessage, unless } from './engine.ts';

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

interface Held {
  image: string;
  details: Docker.ImageInspectInfo;
  /** Of each layer, lowest first. */
  sizes: number[];
}

export async function evictFromDocker(docker: Docker, images: readonly string[]): Promise<Evicted> {
  const held = (await Promise.all(images.map((image) => lookUp(docker, image)))).flat();
  if (held.length === 0) return { evicted: [], sharedBytes: 0 };
  for (const { ImageID, Names } of await docker.listContainers({ all: true })) {
    const used = held.find(({ details }) => details.Id === ImageID);
    if (!used) continue;
    const problem = `The container ${Names[0]?.slice(1)} uses ${used.image}.`;
    throw new EdgetideError('conflict', problem, 'Remove it, or use an image that nothing else runs.');
  }
  for (const name of held.flatMap(namesToRemove)) {
    await unless([404], docker.getImage(name).remove()).catch((error: unknown) => {
      const problem = `Docker cannot remove ${name}: ${engineMessage(error)}.`;
      throw new EdgetideError('conflict', problem, 'Remove what depends on it, or use another image.');
    });
  }
  return { evicted: held.map(({ image }) => image), sharedBytes: await bytesLeft(docker, held) };
}

async function lookUp(docker: Docker, image: string): Promise<Held[]> {
  const details = await unless([404], docker.getImage(image).inspect());
  if (!details) return [];
  const history: { Size: number }[] = (await unless([404], docker.getImage(image).history())) ?? [];
  // History does not tell a step without a layer from an empty layer, so with one of those this is an estimate.
  const sizes = history.map(({ Size }) => Size).filter((size) => size > 0);
  return [{ image, details, sizes: sizes.reverse() }];
}

/** Any name keeps the layers. Those in other repositories are someone else's, and stay. */
function namesToRemove({ image, details: { RepoTags, RepoDigests } }: Held): string[] {
  const repositoryOf = (name: string): string =>
    name.replace(/(:[^:/@]+)?(@.*)?$/, '').replace(/^docker\.io\/(library\/)?/, '');
  const names = [...(RepoTags ?? []), ...(RepoDigests ?? [])];
  return [...names.filter((name) => repositoryOf(name) === repositoryOf(image)), image];
}

/** Docker shares a layer only together with all those below it. */
function chainsOf({ RootFS }: Docker.ImageInspectInfo): string[] {
  return (RootFS.Layers ?? []).map((_, i, layers) => layers.slice(0, i + 1).join());
}

async function bytesLeft(docker: Docker, held: readonly Held[]): Promise<number> {
  const sizes = new Map(held.flatMap(({ details, sizes }) => chainsOf(details).map((chain, i) => [chain, sizes[i]])));
  let bytes = 0;
  for (const { Id } of await docker.listImages()) {
    const other = await unless([404], docker.getImage(Id).inspect());
    for (const chain of other ? chainsOf(other) : []) {
      bytes += sizes.get(chain) ?? 0;
      sizes.delete(chain);
    }
  }
  return bytes;
}
