import { refuseConflict } from '../../lib/model/errors.ts';
import type { HostInfo } from '../../lib/model/host.ts';
import {
  type Evicted,
  type EvictionRequest,
  evictionRequestSchema,
  type HostSamples,
  parseControl,
  type Shaped,
  samplesRequestSchema,
  shapingRequestSchema,
} from '../../lib/model/host-controls.ts';
import type { WantedImage } from '../../lib/model/pull-ahead.ts';
import { can, type Driver } from '../drivers/driver.ts';
import type { Instances } from '../instances.ts';
import type { InstanceRecord } from '../lifecycle.ts';
import type { Puller } from '../pull-ahead/puller.ts';
import type { AgentStore } from '../state.ts';
import { watchOwnMachine } from '../system/procfs.ts';
import { HostSampler } from './sampler.ts';
import { Shaper } from './shaper.ts';

type ImageUsers = { records: readonly InstanceRecord[]; pulledAhead: readonly WantedImage[] };

function refuseIfNeeded(wanted: WantedImage, { records, pulledAhead }: ImageUsers): void {
  // A copy under another name is the same image.
  const isSame = ({ runtime, image }: Partial<WantedImage>): boolean =>
    runtime === wanted.runtime && image?.split('@')[1] === wanted.image.split('@')[1];
  const user = records.find(({ stage, spec }) => stage !== 'failed' && isSame(spec));
  if (user) {
    const remedy = `Wait until the service ${user.spec.service} has no instance on this host.`;
    refuseConflict(`The instance ${user.id} uses ${wanted.image}.`, remedy);
  }
  if (pulledAhead.some(isSame)) {
    const problem = `${wanted.image} is pulled ahead, so it would come back by itself.`;
    refuseConflict(problem, 'Set `pullAhead: false` in the services that use it.');
  }
}

/** Skips the images of a runtime that the host lacks. */
export async function evictImages({ images }: EvictionRequest, drivers: Driver[], users: ImageUsers): Promise<Evicted> {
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

interface AgentParts {
  info: HostInfo;
  store: AgentStore;
  drivers: Driver[];
  instances: Instances;
  puller: Puller;
}

/** Serves what experiments ask of a host. Most agents never need it, so it is loaded with the first request. */
export class Controls {
  readonly #parts: AgentParts;
  readonly #sampler: HostSampler;
  readonly #shaper: Shaper;

  constructor(parts: AgentParts) {
    const { info, store, drivers, instances } = parts;
    this.#parts = parts;
    const watcher = drivers.find((driver) => can(driver, 'watchMachine'));
    const watchMachine = watcher?.watchMachine.bind(watcher) ?? watchOwnMachine;
    this.#sampler = new HostSampler({ watchMachine, supervisors: () => instances.supervisors });
    this.#shaper = new Shaper(info, store, instances);
  }

  sample(body: unknown): HostSamples {
    return this.#sampler.renew(parseControl(samplesRequestSchema, body));
  }

  evict(body: unknown): Promise<Evicted> {
    const { drivers, instances, puller } = this.#parts;
    const users = { records: instances.supervisors.map(({ record }) => record), pulledAhead: puller.reports() };
    return evictImages(parseControl(evictionRequestSchema, body), drivers, users);
  }

  shape(body: unknown): Promise<Shaped> {
    if (this.#parts.info.shaping) return this.#shaper.shape(parseControl(shapingRequestSchema, body));
    const remedy = 'Start it with --allow-shaping, or give that flag to `edgetide host add`.';
    refuseConflict('The agent is not allowed to shape its host’s links.', remedy);
  }

  unshape(): Promise<Shaped> {
    return this.#shaper.unshape();
  }

  async close(): Promise<void> {
    this.#sampler.close();
    await this.#shaper.close();
  }
}
