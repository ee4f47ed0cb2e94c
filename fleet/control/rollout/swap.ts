import { namesInUse } from '../../../lib/model/capacity.ts';
import { EdgetideError } from '../../../lib/model/errors.ts';
import type { Swapped } from '../../../lib/model/rollout.ts';
import type { Service } from '../../../lib/model/service.ts';
import { quote } from '../../../lib/model/validate.ts';
import { whyNotOn } from '../../../lib/optimizer/host-room.ts';
import type { Fleet } from '../../index.ts';
import { specOfBuild } from '../../state/specs.ts';
import type { ServiceEntry } from '../../state/catalogue.ts';
import { shownRollout } from './rollouts.ts';

function checkBuild(fleet: Fleet, entry: ServiceEntry, build: string): void {
  const { name, builds } = entry.service;
  if (!Object.hasOwn(builds, build)) {
    const remedy = `Choose one of ${Object.keys(builds).join(', ')}, or add it with \`edgetide apply\`.`;
    throw new EdgetideError('not-found', `The service ${name} has no build ${quote(build)}.`, remedy);
  }
  if (entry.service.goal) {
    const problem = `The service ${name} has a goal, which chooses its builds.`;
    throw new EdgetideError('conflict', problem, `Apply it with \`use: ${build}\` and no \`goal\`.`);
  }
  const spec = specOfBuild(entry, build);
  const obstacles = fleet.hosts.all().map((host) => {
    const obstacle = host.info && whyNotOn(host, host.info, spec);
    return obstacle && `${host.name} ${obstacle}`;
  });
  if (obstacles.length > 0 && obstacles.every(Boolean)) {
    const problem = `No host can run the build ${build}: ${obstacles.slice(0, 3).join('; ')}.`;
    throw new EdgetideError('conflict', problem, 'Add a host that can, and swap again.');
  }
}

/** Returns the service as `unpinned` if it must be applied instead, which asks a registry and so waits for no turn. */
async function reviseUse(fleet: Fleet, name: string, build: string): Promise<{ changed: boolean; unpinned?: Service }> {
  const entry = fleet.service(name);
  checkBuild(fleet, entry, build);
  const service = { ...entry.service, use: build };
  const wasRolledBack = entry.rollout?.state === 'rolled-back';
  const changed = wasRolledBack || namesInUse(entry.service).join() !== build;
  // Digests stay as they were applied, unless there is none yet, or a failed image may since have been pushed again.
  const isPinned = service.builds[build]?.image === undefined || Object.hasOwn(entry.images ?? {}, build);
  const isRetry = wasRolledBack && entry.rollout?.to === build;
  if (changed && (!isPinned || isRetry)) return { changed, unpinned: service };
  if (changed) await fleet.revise({ ...entry, service });
  return { changed };
}

/** Makes `build` the service's `use`, as a new revision. Returns once the rollout has begun. */
export async function swap(fleet: Fleet, name: string, build: string): Promise<Swapped> {
  const { changed, unpinned } = await fleet.store.inTurn(() => reviseUse(fleet, name, build));
  if (unpinned) await fleet.apply(unpinned);
  const { rollout } = fleet.service(name);
  const isOwn = rollout && (changed || rollout.state === 'running');
  return { service: name, build, changed, ...(isOwn && { rollout: shownRollout(rollout) }) };
}
