import type { Applied } from '../../lib/model/api-wire.ts';
import { namesInUse } from '../../lib/model/capacity.ts';
import { EdgetideError, refuseConflict } from '../../lib/model/errors.ts';
import type { Host } from '../../lib/model/host.ts';
import { isInService } from '../../lib/model/instance.ts';
import type { Swapped } from '../../lib/model/rollout.ts';
import type { Service } from '../../lib/model/service.ts';
import { quote } from '../../lib/model/validate.ts';
import { whyNotOn } from '../../lib/optimizer/host-room.ts';
import type { Dns } from '../dns/index.ts';
import { inForce, revisionsIn, type ServiceEntry, type State, specOfBuild, specsOf } from '../state/index.ts';
import { type InspectImage, pinImages } from './pin-images.ts';
import { checkNoClash, checkPorts, portWarnings } from './ports.ts';
import { inUnitOf, rolloutFor } from './rollout/begin.ts';
import { shownRollout } from './rollout/rollouts.ts';
import type { Scaling } from './scaling.ts';
import { pinSecrets } from './secrets.ts';
import { warningsFor } from './service-warnings.ts';
import type { Volumes } from './volumes/volumes.ts';

/** Applies, swaps, restores and deletes services. */
export class Services {
  readonly #state: State;
  readonly #dns: Dns;
  readonly #scaling: Scaling;
  readonly #volumes: Volumes;
  readonly #inspect: InspectImage | undefined;

  constructor(state: State, dns: Dns, scaling: Scaling, volumes: Volumes, inspect?: InspectImage) {
    this.#inspect = inspect;
    this.#state = state;
    this.#dns = dns;
    this.#scaling = scaling;
    this.#volumes = volumes;
  }

  /**
   * Checks the service against the fleet and pins its images and secrets. Stores it only if that changes anything.
   * `basedOn` is the revision that it was made from, which must still be the stored one once the registry has answered.
   */
  async apply(service: Service, basedOn?: number): Promise<Applied> {
    const { store, catalogue, hosts } = this.#state;
    checkPorts(service, hosts.all());
    const tlsWarnings = this.#dns.certificates.admit(service);
    const stored = catalogue.services.get(service.name);
    const { images, warnings } = await pinImages(service, stored, catalogue.registries, this.#inspect);
    return store.inTurn(() => {
      if (basedOn !== undefined && catalogue.service(service.name).revision !== basedOn) {
        refuseConflict(`Another command changed ${service.name} meanwhile.`, 'Give this one again.');
      }
      return this.#storeIfChanged(service, images, [...warnings, ...tlsWarnings]);
    });
  }

  /** Stores a checked and pinned definition. Its rollout is in the same write, so no restart finds one alone. */
  async revise({ service, images, secrets }: Omit<ServiceEntry, 'revision'>): Promise<ServiceEntry> {
    const { catalogue, instances, leadership, clock } = this.#state;
    leadership.require();
    this.#volumes.admit(service);
    const stored = catalogue.services.get(service.name);
    const previous = stored && inUnitOf(service, stored);
    const ready = instances.ofService(service.name).filter(isInService);
    const next = { service, images, secrets, revision: (previous?.revision ?? 0) + 1 };
    const rollout = previous && rolloutFor(previous, next, ready, clock.now());
    const entry = await catalogue.putService({ ...next, rollout }, clock.now());
    if (previous && rollout?.state === 'running' && rollout !== previous.rollout)
      this.#scaling.makeUpCapacity(previous, entry);
    return entry;
  }

  /** Makes `build` the service's `use`, as a new revision. Returns once the rollout has begun. */
  async swap(name: string, build: string): Promise<Swapped> {
    const { changed, unpinned } = await this.#state.store.inTurn(() => this.#reviseUse(name, build));
    if (unpinned) await this.apply(unpinned.service, unpinned.revision);
    const { rollout } = this.#state.catalogue.service(name);
    const isOwn = rollout && (changed || rollout.state === 'running');
    return { service: name, build, changed, ...(isOwn && { rollout: shownRollout(rollout) }) };
  }

  /** Gives up a definition that was rolled back. No registry is asked, since a tag that has moved may be what failed. */
  restore(name: string): Promise<Applied> {
    return this.#state.store.inTurn(() => {
      const stored = this.#state.catalogue.service(name);
      const running = inForce(stored);
      if (running === stored) refuseConflict(`${name} has not been rolled back.`, 'To change it, apply a definition.');
      return this.#storeIfChanged(running.service, running.images, this.#dns.certificates.admit(running.service));
    });
  }

  /** Deletes the service. Its instances drain, and its history stays. */
  remove(name: string): Promise<void> {
    const { store, catalogue, leadership } = this.#state;
    return store.inTurn(async () => {
      leadership.require();
      await catalogue.services.remove(catalogue.service(name).service.name);
    });
  }

  async #storeIfChanged(asked: Service, images: Applied['images'], earlier: string[]): Promise<Applied> {
    const { catalogue } = this.#state;
    const hosts = this.#state.hosts.all();
    const secrets = pinSecrets(asked, catalogue.secrets);
    const existing = catalogue.services.get(asked.name);
    const service = withProbeInUse({ service: asked, images, secrets, revision: 0 }, existing);
    const next = { service, images, secrets, revision: 0 };
    const warnings = [
      ...earlier,
      ...this.#dns.zone.admit(service),
      ...warningsFor(next, hosts),
      ...portWarnings(next, catalogue.services, hosts),
    ];
    // Applying what was rolled back tries it again.
    const isSame = existing && existing.rollout?.state !== 'rolled-back' && textOf(existing) === textOf(next);
    // Nothing is awaited between this and the write, so of two applies at once the second sees the first.
    if (!isSame) checkNoClash(next, catalogue.services, hosts);
    const { revision } = isSame ? existing : await this.revise(next);
    return { service, images, revision, changed: !isSame, stateful: this.#volumes.status(service.name), warnings };
  }

  /** Returns the service as `unpinned` if it must be applied instead, which asks a registry and so waits for no turn. */
  async #reviseUse(name: string, build: string): Promise<{ changed: boolean; unpinned?: ServiceEntry }> {
    const entry = this.#state.catalogue.service(name);
    checkBuild(this.#state.hosts.all(), entry, build);
    const service = { ...entry.service, use: build };
    const wasRolledBack = entry.rollout?.state === 'rolled-back';
    const changed = wasRolledBack || namesInUse(entry.service).join() !== build;
    // Digests stay as they were applied, unless there is none yet, or a failed image may since have been pushed again.
    const isPinned = service.builds[build]?.image === undefined || Object.hasOwn(entry.images ?? {}, build);
    const isRetry = wasRolledBack && entry.rollout?.to === build;
    if (changed && (!isPinned || isRetry)) return { changed, unpinned: { ...entry, service } };
    if (changed) await this.revise({ ...entry, service });
    return { changed };
  }
}

function checkBuild(hosts: readonly Host[], entry: ServiceEntry, build: string): void {
  const { name, builds } = entry.service;
  if (!Object.hasOwn(builds, build)) {
    const remedy = `Choose one of ${Object.keys(builds).join(', ')}, or add it with \`edgetide apply\`.`;
    throw new EdgetideError('not-found', `The service ${name} has no build ${quote(build)}.`, remedy);
  }
  if (entry.service.goal) {
    const problem = `The service ${name} has a goal, which chooses its builds.`;
    refuseConflict(problem, `Apply it with \`use: ${build}\` and no \`goal\`.`);
  }
  const spec = specOfBuild(entry, build);
  const obstacles = hosts.map((host) => {
    const obstacle = host.info && whyNotOn(host, host.info, spec);
    return obstacle && `${host.name} ${obstacle}`;
  });
  if (obstacles.length > 0 && obstacles.every(Boolean)) {
    const problem = `No host can run the build ${build}: ${obstacles.slice(0, 3).join('; ')}.`;
    refuseConflict(problem, 'Add a host that can, and swap again.');
  }
}

/** The order of builds matters, so definitions are compared as text. That of `health` among the fields does not. */
function textOf({ service: { health, ...service }, images = {}, secrets }: Omit<ServiceEntry, 'revision'>): string {
  return JSON.stringify([service, health, images, secrets]);
}

/** A file that names no probe keeps the `tcp` one that its instances have, until they are replaced for another reason. */
function withProbeInUse(next: ServiceEntry, existing: ServiceEntry | undefined): Service {
  if (next.service.health !== undefined) return next.service;
  const kept: ServiceEntry = { ...next, service: { ...next.service, health: 'tcp' } };
  const releasesOf = (entry: ServiceEntry): string =>
    `${specsOf({ ...entry, rollout: undefined }).map(({ release }) => release)}`;
  const runsAsKept = (entry: ServiceEntry): boolean =>
    entry.service.health === 'tcp' && releasesOf(entry) === releasesOf(kept);
  return (revisionsIn(existing).some(runsAsKept) ? kept : next).service;
}
