import { posix } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type Docker from 'dockerode';
import { EdgetideError, refuseConflict } from '../../../lib/model/errors.ts';
import type { InstanceSpec } from '../../../lib/model/instance.ts';
import { exclusiveSources, parseVolume } from '../../../lib/model/volume.ts';
import { isHostPath } from '../../../lib/model/volume-wire.ts';
import { SERVICE_LABEL, unless } from '../shared.ts';
import { containerName, FILLING_LABEL, writtenBy } from './volumes.ts';

// Nothing shows that another agent is stopping its container, so any container gets this long to go.
const PATIENCE_MS = 5000;
const LOOK_EVERY_MS = 200;

interface Claim {
  spec: InstanceSpec;
  create(): Promise<Docker.Container>;
  /** The names of the containers that this agent is stopping. Those are waited for with no time limit. */
  stopping: ReadonlySet<string>;
  signal?: AbortSignal;
}

/**
 * Creates a container once no other of its service can write its volumes. It checks again after the create, and counts
 * containers that have not started. So of two starts at once, even by two agents, at least one sees the other.
 */
export async function createSoleWriter(docker: Docker, claim: Claim): Promise<Docker.Container> {
  const { spec, create, stopping, signal } = claim;
  const sources = exclusiveSources(spec.volumes);
  const rivalOf = async (own?: string): Promise<Docker.ContainerInfo | undefined> =>
    (await docker.listContainers({ all: true })).find(
      (other) =>
        other.Id !== own &&
        other.State !== 'exited' &&
        other.State !== 'dead' &&
        (other.Labels[SERVICE_LABEL] === spec.service || FILLING_LABEL in other.Labels) &&
        writtenBy(other, sources),
    );
  await refuseHiddenVolume(docker, spec);
  for (let deadline = performance.now() + PATIENCE_MS; ; ) {
    const rival = await rivalOf();
    if (!rival) {
      const container = await create();
      if (!(await rivalOf(container.id))) return container;
      await container.remove({ v: true });
    } else if (stopping.has(containerName(rival))) {
      deadline = performance.now() + PATIENCE_MS;
    } else if (performance.now() > deadline) {
      const name = containerName(rival);
      const problem = `The container ${name} still has the volume ${writtenBy(rival, sources)}, which only one may write.`;
      const remedy = `If nothing looks after it any more, run \`docker stop ${name}; docker rm ${name}\` on its host.`;
      refuseConflict(problem, remedy);
    }
    // The wait is random, so that two starts which gave way to each other do not collide again.
    await sleep(LOOK_EVERY_MS * (0.5 + Math.random()), undefined, { signal });
  }
}

/**
 * An image's own VOLUME below a mounted one takes the data that was meant for it, and is deleted with the instance.
 * Only a volume that does not exist yet is refused, so that no service which has run this way stops starting.
 */
async function refuseHiddenVolume(docker: Docker, spec: InstanceSpec): Promise<void> {
  const { image = '', volumes = [], scratch = [] } = spec;
  const mounts = volumes.map(parseVolume).map((volume) => ({ ...volume, path: posix.resolve(volume.path) }));
  const mounted = [...mounts.map(({ path }) => path), ...scratch.map((path) => posix.resolve(path))];
  const own = Object.keys((await docker.getImage(image).inspect()).Config?.Volumes ?? {});
  for (const inner of own.map((path) => posix.resolve('/', path)).filter((path) => !mounted.includes(path))) {
    const outer = mounts.find(({ path, access }) => access === 'rw' && inner.startsWith(`${path}/`));
    if (!outer || isHostPath(outer.source) || (await unless([404], docker.getVolume(outer.source).inspect()))) continue;
    const problem = `The image keeps ${inner} in a volume of its own, so that data would never reach ${outer.source}.`;
    const remedy = `Give the volume as ${outer.source}:${inner}, or add tmp:${inner}:scratch if that data may be lost.`;
    throw new EdgetideError('invalid', problem, remedy);
  }
}
