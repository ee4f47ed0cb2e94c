import { posix } from 'node:path';
import { Readable } from 'node:stream';
import type Docker from 'dockerode';
import { EdgetideError, refuseConflict } from '../../../lib/model/errors.ts';
import { isHostPath, type VolumeCopy } from '../../../lib/model/volume-wire.ts';
import type { Volumes } from '../driver.ts';
import { unless } from '../shared.ts';
import { engineMessage } from './engine.ts';
import { pullIfMissing } from './images.ts';

/** Marks a container through which a volume is copied. Its value is the agent's ID. */
const COPIER_LABEL = 'io.edgetide.copier';
/** Marks a copier whose volume is incomplete. Its value is the volume's name if a failed copy must delete that. */
export const FILLING_LABEL = 'io.edgetide.filling';

/** The tar holds this one folder, whose own entry carries the owner and mode of the volume's root. */
const FOLDER = 'edgetide-volume';
/** Two empty blocks end a tar. */
const TAR_END = Buffer.alloc(1024);

/** Returns the first of these volumes that the container can write. */
export function writtenBy({ Mounts }: Docker.ContainerInfo, sources: readonly string[]): string | undefined {
  const writable = Mounts.filter(({ RW }) => RW);
  return sources.find((source) =>
    writable.some(({ Name, Source }) => (isHostPath(source) ? Source === posix.resolve(source) : Name === source)),
  );
}

export function containerName({ Names, Id }: Docker.ContainerInfo): string {
  return Names[0]?.slice(1) ?? Id;
}

/** The volumes of one Docker. It copies them through containers that never start, so no image needs a tar. */
export class DockerVolumes implements Volumes {
  readonly #docker: Docker;
  readonly #agentId: string;
  /** The sources that are being copied. */
  readonly #busy = new Set<string>();

  constructor(docker: Docker, agentId: string) {
    this.#docker = docker;
    this.#agentId = agentId;
  }

  async has(name: string): Promise<boolean> {
    return (await unless([404], this.#named(name).inspect())) !== undefined;
  }

  async delete(name: string): Promise<boolean> {
    await this.clearLeftovers();
    if (!(await this.has(name))) return false;
    const [user] = await this.#docker.listContainers({ all: true, filters: { volume: [name] } });
    if (user) throw inUse(name, user);
    // Docker refuses too, if a container has come since.
    await unless([404], this.#named(name).remove());
    return true;
  }

  export(copy: VolumeCopy, signal: AbortSignal, send: (tar: Readable) => Promise<void>): Promise<void> {
    return this.#copying(copy, signal, async () => {
      if (!(await this.#read(copy, signal, (tar) => send(Readable.from(checkedTar(tar))).then(() => true)))) {
        throw new EdgetideError('not-found', `This host has no volume ${copy.source}.`, 'Check its name and its host.');
      }
    });
  }

  import(copy: VolumeCopy, signal: AbortSignal, tar: AsyncIterable<Buffer>): Promise<number> {
    const { source } = copy;
    return this.#copying(copy, signal, async () => {
      if (await this.#read(copy, signal, holdsData)) {
        const remedy = 'Nothing was changed. Delete that data first, if it is not needed.';
        refuseConflict(`The volume ${source} on this host already holds data.`, remedy);
      }
      const isDeletable = await this.#isPlain(source);
      const labels = { [FILLING_LABEL]: isDeletable ? source : '' };
      const copier = await this.#createCopier(copy, 'rw', labels);
      let bytes = 0;
      const counted = Readable.from(checkedTar(tar, (count) => (bytes += count)));
      try {
        await copier.putArchive(counted, { path: '/', noOverwriteDirNonDir: true, abortSignal: signal });
      } catch (error) {
        counted.destroy();
        await this.#discard(copier, labels);
        const remedy = isDeletable ? 'Nothing of it was kept.' : `Empty ${source} here, which may hold a part of it.`;
        const problem = `The copy into ${source} failed: ${engineMessage(error)}.`;
        throw new EdgetideError('unavailable', problem, `${remedy} Check this host’s disk, and try again.`);
      }
      await copier.remove({ v: true });
      return bytes;
    });
  }

  /** Removes what a copy left when the agent or Docker ended during it, with any volume that it had half filled. */
  async clearLeftovers(): Promise<void> {
    const filters = { label: [`${COPIER_LABEL}=${this.#agentId}`] };
    const copiers = await this.#docker.listContainers({ all: true, filters });
    if (this.#busy.size > 0) return;
    for (const { Id, Labels } of copiers) await this.#discard(this.#docker.getContainer(Id), Labels);
  }

  async #copying<Result>(copy: VolumeCopy, signal: AbortSignal, work: () => Promise<Result>): Promise<Result> {
    const { source, image, registry } = copy;
    await this.clearLeftovers();
    if (this.#busy.has(source)) {
      refuseConflict(`The volume ${source} is being copied.`, 'Wait until that has ended.');
    }
    this.#busy.add(source);
    try {
      await pullIfMissing(this.#docker, image, signal, { access: registry });
      const writer = (await this.#docker.listContainers()).find((running) => writtenBy(running, [source]));
      if (writer) throw inUse(source, writer);
      return await work();
    } finally {
      this.#busy.delete(source);
    }
  }

  /** Passes the volume's tar to `use`. Returns undefined if there is no such volume. */
  async #read<T>(copy: VolumeCopy, signal: AbortSignal, use: (tar: Readable) => Promise<T>): Promise<T | undefined> {
    if (!isHostPath(copy.source) && !(await this.has(copy.source))) return undefined;
    const copier = await this.#createCopier(copy, 'ro').catch((error: unknown) => {
      if (!/source path does not exist/.test(engineMessage(error))) throw error;
    });
    if (!copier) return undefined;
    let tar: Readable | undefined;
    try {
      tar = (await copier.getArchive({ path: `/${FOLDER}`, abortSignal: signal })) as Readable;
      return await use(tar);
    } catch (error) {
      const problem = `The volume ${copy.source} cannot be read: ${engineMessage(error)}.`;
      throw new EdgetideError('unavailable', problem, 'Nothing was changed. Look at it on its host.');
    } finally {
      // Docker holds the container for as long as its archive is open.
      tar?.destroy();
      await copier.remove({ v: true });
    }
  }

  #createCopier({ source, image }: VolumeCopy, access: 'ro' | 'rw', labels = {}): Promise<Docker.Container> {
    const Type = isHostPath(source) ? 'bind' : 'volume';
    // `Binds` creates a host's path that is missing, and `Mounts` refuses it.
    const mounting: Docker.HostConfig =
      access === 'rw'
        ? { Binds: [`${source}:/${FOLDER}`] }
        : { Mounts: [{ Type, Source: source, Target: `/${FOLDER}`, ReadOnly: true }] };
    return this.#docker.createContainer({
      Image: image,
      Entrypoint: ['/never-started'],
      Labels: { [COPIER_LABEL]: this.#agentId, ...labels },
      HostConfig: { NetworkMode: 'none', ...mounting },
    });
  }

  async #discard(copier: Docker.Container, labels: Record<string, string>): Promise<void> {
    await unless([404], copier.remove({ v: true }));
    const halfFilled = labels[FILLING_LABEL];
    if (halfFilled) await unless([404, 409], this.#named(halfFilled).remove());
  }

  /** False where the owner has set the storage up, as with NFS, which deleting the volume would undo. */
  async #isPlain(source: string): Promise<boolean> {
    if (isHostPath(source)) return false;
    const { Driver = 'local', Options } = (await unless([404], this.#named(source).inspect())) ?? {};
    return Driver === 'local' && Object.keys(Options ?? {}).length === 0;
  }

  #named(name: string): Docker.Volume {
    if (!isHostPath(name)) return this.#docker.getVolume(name);
    const remedy = 'Edgetide never deletes one. Look after it on the host itself.';
    throw new EdgetideError('invalid', `${name} is a path on the host, not a named volume.`, remedy);
  }
}

function inUse(source: string, user: Docker.ContainerInfo): EdgetideError {
  const problem = `The container ${containerName(user)} uses the volume ${source}.`;
  return new EdgetideError('conflict', problem, 'Remove that container or its instance first.');
}

/** Whether the tar holds anything that an empty file system does not. */
async function holdsData(tar: Readable): Promise<boolean> {
  const { Parser } = await import('tar');
  const paths = new Set([`${FOLDER}/`, `${FOLDER}/lost+found/`]);
  const { size } = paths;
  const parser = new Parser({ onReadEntry: (entry) => void paths.add(entry.path) });
  parser.on('entry', (entry) => entry.resume());
  for await (const chunk of checkedTar(tar)) {
    parser.write(chunk);
    if (paths.size > size) return true;
  }
  return false;
}

/**
 * Passes a volume's tar on, and fails unless it is one from start to end. Docker takes a tar that is cut between two
 * files for complete, and would put another's files beside the volume.
 */
async function* checkedTar(tar: AsyncIterable<Buffer>, count?: (bytes: number) => void): AsyncGenerator<Buffer> {
  let [head, tail] = [Buffer.alloc(0), Buffer.alloc(0)];
  for await (const chunk of tar) {
    if (head.length < TAR_END.length) head = Buffer.concat([head, chunk]).subarray(0, TAR_END.length);
    // Even an extended header, which may come first, has the folder's name in it.
    if (head.length === TAR_END.length && !head.includes(`${FOLDER}/`)) throw new Error('it is not a folder’s content');
    tail = Buffer.concat([tail, chunk.subarray(-TAR_END.length)]).subarray(-TAR_END.length);
    count?.(chunk.length);
    yield chunk;
  }
  if (!tail.equals(TAR_END)) throw new Error('the data ended early');
}
