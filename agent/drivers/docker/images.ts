import { statfs } from 'node:fs/promises';
import { addAbortSignal, type Readable } from 'node:stream';
import type Docker from 'dockerode';
import { EdgetideError, refuseConflict } from '../../../lib/model/errors.ts';
import type { Evicted } from '../../../lib/model/host-controls.ts';
import type { PullProgress } from '../../../lib/model/image.ts';
import type { ImageSource } from '../../../lib/model/instance.ts';
import { formatSize } from '../../../lib/model/units.ts';
import { linesOf } from '../../../lib/support/lines.ts';
import type { PullOptions } from '../driver.ts';
import { unless } from '../shared.ts';
import { dataRoot, engineMessage } from './engine.ts';

const PULL_STALL_SECONDS = 120;
const KEPT_FOR_DEPLOYS_BYTES = 2 * 2 ** 30;

/** Docker never evicts, so pulling ahead must stop before it fills the disk. A disk the agent cannot see passes. */
export async function checkSpareDisk(docker: Docker): Promise<void> {
  const dir = await dataRoot(docker);
  const disk = await statfs(dir).catch(() => undefined);
  const free = disk ? disk.bavail * disk.bsize : Infinity;
  if (free >= KEPT_FOR_DEPLOYS_BYTES) return;
  const problem = `The disk that holds ${dir} has under ${formatSize(KEPT_FOR_DEPLOYS_BYTES)} free, which is kept for deploys.`;
  throw new EdgetideError('unavailable', problem, 'Free some space on it, as with `docker image prune --all`.');
}

interface PullEntry {
  error?: string;
  id?: string;
  status?: string;
  progressDetail?: { current: number; total: number };
}

export async function pullIfMissing(
  docker: Docker,
  image: string,
  cancel: AbortSignal,
  { access, ahead, onDownload, onProgress }: PullOptions = {},
): Promise<ImageSource> {
  const isPresent = async (): Promise<boolean> => (await unless([404], docker.getImage(image).inspect())) !== undefined;
  if (await isPresent()) return 'local';
  if (ahead) await checkSpareDisk(docker);
  const authconfig = access?.username ? { username: access.username, password: access.password } : undefined;
  const stalled = new AbortController();
  const stallTimer = setTimeout(() => stalled.abort(), PULL_STALL_SECONDS * 1000);
  const signal = AbortSignal.any([cancel, stalled.signal]);
  try {
    const progress = (await docker.pull(image, { abortSignal: signal, authconfig })) as Readable;
    let announced: Promise<void> | undefined;
    const layers = new Map<string, PullProgress>();
    // A pull that fails after it began still has status 200; the failure is an entry in the stream.
    for await (const line of linesOf(addAbortSignal(signal, progress))) {
      const { error, id = '', status, progressDetail } = JSON.parse(line || '{}') as PullEntry;
      if (error) throw new Error(error);
      stallTimer.refresh();
      // This waits for the first entry, so that a name which the registry does not know interrupts no other pull.
      announced ??= onDownload?.();
      await announced;
      if (status !== 'Downloading' || !progressDetail?.total) continue;
      layers.set(id, { done: progressDetail.current, total: progressDetail.total });
      onProgress?.([...layers.values()].reduce((a, b) => ({ done: a.done + b.done, total: a.total + b.total })));
    }
    if (!(await isPresent())) throw new Error('the download ended early');
    return 'pulled';
  } catch (error) {
    const remedy = 'Check the image’s name, and that this host can reach its registry.';
    const cause = stalled.signal.aborted ? `no progress for ${PULL_STALL_SECONDS} s` : engineMessage(error);
    throw new EdgetideError('unavailable', `Cannot pull ${image}: ${cause}.`, remedy);
  } finally {
    clearTimeout(stallTimer);
  }
}

interface LocalImage {
  image: string;
  details: Docker.ImageInspectInfo;
  /** The bytes of each layer, lowest first. */
  sizes: number[];
}

export async function evictFromDocker(docker: Docker, images: readonly string[]): Promise<Evicted> {
  const present = (await Promise.all(images.map((image) => lookUp(docker, image)))).flat();
  if (present.length === 0) return { evicted: [], sharedBytes: 0 };
  for (const { ImageID, Names } of await docker.listContainers({ all: true })) {
    const used = present.find(({ details }) => details.Id === ImageID);
    if (!used) continue;
    const problem = `The container ${Names[0]?.slice(1)} uses ${used.image}.`;
    refuseConflict(problem, 'Remove it, or use an image that nothing else runs.');
  }
  for (const name of present.flatMap(namesToRemove)) {
    await unless([404], docker.getImage(name).remove()).catch((error: unknown) => {
      const problem = `Docker cannot remove ${name}: ${engineMessage(error)}.`;
      refuseConflict(problem, 'Remove what depends on it, or use another image.');
    });
  }
  return { evicted: present.map(({ image }) => image), sharedBytes: await bytesLeft(docker, present) };
}

async function lookUp(docker: Docker, image: string): Promise<LocalImage[]> {
  const details = await unless([404], docker.getImage(image).inspect());
  if (!details) return [];
  const history: { Size: number }[] = (await unless([404], docker.getImage(image).history())) ?? [];
  // History does not tell a step without a layer from an empty layer, so with one of those this is an estimate.
  const sizes = history.map(({ Size }) => Size).filter((size) => size > 0);
  return [{ image, details, sizes: sizes.reverse() }];
}

/** An image keeps its layers while it has any name. Names in other repositories are someone else's, and stay. */
function namesToRemove({ image, details: { RepoTags, RepoDigests } }: LocalImage): string[] {
  const repositoryOf = (name: string): string =>
    name.replace(/(:[^:/@]+)?(@.*)?$/, '').replace(/^docker\.io\/(library\/)?/, '');
  const names = [...(RepoTags ?? []), ...(RepoDigests ?? [])];
  return [...names.filter((name) => repositoryOf(name) === repositoryOf(image)), image];
}

/** Names each layer by its chain, since Docker shares a layer only together with all those below it. */
function chainsOf({ RootFS }: Docker.ImageInspectInfo): string[] {
  return (RootFS.Layers ?? []).map((_, i, layers) => layers.slice(0, i + 1).join());
}

async function bytesLeft(docker: Docker, present: readonly LocalImage[]): Promise<number> {
  const sizes = new Map(
    present.flatMap(({ details, sizes }) => chainsOf(details).map((chain, i) => [chain, sizes[i]])),
  );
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
