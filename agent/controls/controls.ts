import { EdgetideError } from '../../lib/model/errors.ts';
import type { HostInfo } from '../../lib/model/host.ts';
import {
  type Evicted,
  evictionRequestSchema,
  type HostSamples,
  parseControl,
  type Shaped,
  samplesRequestSchema,
  shapingRequestSchema,
} from '../../lib/model/host-controls.ts';
import type { Driver } from '../drivers/driver.ts';
import { can } from '../drivers/driver.ts';
import type { Instances } from '../instances.ts';
import type { Puller } from '../pull-ahead/puller.ts';
import { HostSampler } from '../sampling/host-sampler.ts';
import { watchOwnMachine } from '../sampling/machine.ts';
import { Shaper } from '../shaping/shaper.ts';
import type { AgentStore } from '../state.ts';
import { evictImages } from './eviction.ts';

export interface AgentParts {
  info: HostInfo;
  store: AgentStore;
  drivers: readonly Driver[];
  instances: Instances;
  puller: Puller;
}

/** What experiments ask of a host. Most agents never need it, so it is loaded with the first request. */
export class Controls {
  readonly #parts: AgentParts;
  readonly #sampler: HostSampler;
  readonly #shaper: Shaper;

  constructor(parts: AgentParts) {
    const { info, store, drivers, instances } = parts;
    this.#parts = parts;
    const watcher = drivers.find((driver) => can(driver, 'watchMachine'));
    const watch = watcher?.watchMachine.bind(watcher) ?? watchOwnMachine;
    this.#sampler = new HostSampler(watch, () => instances.supervisors);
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
    throw new EdgetideError('conflict', 'The agent is not allowed to shape its host’s links.', remedy);
  }

  unshape(): Promise<Shaped> {
    return this.#shaper.unshape();
  }

  async close(): Promise<void> {
    this.#sampler.close();
    await this.#shaper.close();
  }
}
