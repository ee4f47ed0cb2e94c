import { randomBytes } from 'node:crypto';
import type { Client } from '../../../lib/client/client.ts';
import type { Applied, InstanceStatus, ServiceStatus } from '../../../lib/model/api-wire.ts';
import type { CorePin } from '../../../lib/model/decision.ts';
import type { Deploy } from '../../../lib/model/instance.ts';
import { MOST_REPLICAS, parseService, type Service } from '../../../lib/model/service.ts';
import type { Timeline } from '../../../lib/model/timeline.ts';
import type { Scenario } from '../scenario/schema.ts';
import type { PlacedVariant } from './variants.ts';
import { until } from './waiting.ts';

export const SERVICE_PREFIX = 'experiment-';
/** A start is stuck only after this long, because room can be short while another service's instances leave. */
const STUCK_MS = 5000;
/** The time allowed on top of the boot, for pulling the image over a slow link. */
const PULL_SECONDS = 1800;

/** The experiment's own service. Its count is always pinned, so no flow, burst or warm pool takes part. */
export class ExperimentService {
  readonly name: string = SERVICE_PREFIX + randomBytes(3).toString('hex');
  readonly #client: Client;
  readonly #scenario: Scenario;
  #exists = false;

  constructor(client: Client, scenario: Scenario) {
    this.#client = client;
    this.#scenario = scenario;
  }

  /** Applies the service with no instances. Its builds are named `main` and, if there is a second, `other`. */
  async define(placed: PlacedVariant[], more: Pick<Service, 'use' | 'rollout'> = {}): Promise<Applied> {
    const { port, probeEvery, startTimeout } = this.#scenario;
    const builds = placed.map(({ variant, hosts }, index) => [index ? 'other' : 'main', { ...variant.build, hosts }]);
    const service = parseService({
      ...{ name: this.name, port, probeEvery, startTimeout, pullAhead: false, health: placed[0]?.variant.health },
      capacity: 'capacity' in this.#scenario ? this.#scenario.capacity : 1e9,
      replicas: { min: 0, max: MOST_REPLICAS },
      placement: 'fewest',
      use: builds.map(([name]) => name),
      builds: Object.fromEntries(builds),
      ...more,
    });
    this.#exists = true;
    const applied = await this.#client.apply(service);
    await this.pin(0);
    return applied;
  }

  /** Sets the count, and returns the time of that on the orchestrator's clock. */
  async pin(count: number, core?: CorePin): Promise<number> {
    const { hold } = await this.#client.hold(this.name, { kind: 'pinned', count, core });
    return hold?.since ?? Date.now();
  }

  async status(): Promise<ServiceStatus> {
    const service = (await this.#client.status()).services.find(({ name }) => name === this.name);
    if (service) return service;
    throw new Error(`Its service ${this.name} has been deleted.`);
  }

  async ready(): Promise<InstanceStatus[]> {
    return (await this.status()).instances.filter(({ state }) => state === 'ready');
  }

  timeline(from: number): Promise<Timeline> {
    return this.#client.timeline(this.name, { from: from - 1 });
  }

  /** Returns the seconds from the order until all instances answered a probe. Throws if one fails or has no room. */
  async start(count: number, signal: AbortSignal, core?: CorePin): Promise<number> {
    const ordered = await this.pin(count, core);
    let movedAt = performance.now();
    const areReady = async (): Promise<boolean> => {
      const { instances, problem } = await this.status();
      const failed = instances.find(({ state }) => state === 'failed');
      if (failed) throw new Error(`An instance failed on ${failed.host}: ${failed.reason}`);
      if (instances.some(({ state }) => state === 'starting')) movedAt = performance.now();
      if (problem && performance.now() - movedAt > STUCK_MS) throw new Error(problem);
      return instances.filter(({ state }) => state === 'ready').length >= count;
    };
    await until(`${count} are ready`, areReady, this.#scenario.startTimeout + PULL_SECONDS, signal);
    const { spans, decisions } = await this.timeline(ordered);
    const failure = spans.find(({ stage }) => stage === 'failed');
    if (failure) throw new Error(`An instance failed on ${failure.host}: ${failure.reason}`);
    const outcome = decisions.findLast(({ after }) => after === count)?.outcome;
    if (outcome?.kind !== 'reached') throw new Error('Someone else changed its count meanwhile.');
    return outcome.took / 1000;
  }

  async stop(signal?: AbortSignal): Promise<void> {
    await this.pin(0);
    const areGone = async (): Promise<boolean> => (await this.status()).instances.length === 0;
    await until('its instances are gone', areGone, this.#scenario.startTimeout, signal);
  }

  async swap(): Promise<void> {
    await this.#client.swap(this.name, 'other');
  }

  /** Throws if the swap was rolled back, or cannot go on. */
  async swapProgress(): Promise<{ share: number; isDone: boolean }> {
    const { rollout, instances, problem } = await this.status();
    if (!rollout) throw new Error('Someone else changed the service meanwhile.');
    if (rollout.state === 'rolled-back') throw new Error(`The swap was rolled back. ${rollout.reason}`);
    if (problem && instances.every(({ state }) => state === 'ready')) throw new Error(`The swap is stuck. ${problem}`);
    const isDone = rollout.state === 'done' && instances.every(({ build }) => build === 'other');
    return { share: rollout.share, isDone };
  }

  async lastDeploy(): Promise<Deploy> {
    const [deploy] = (await this.#client.history(this.name, 1)).deploys;
    if (deploy) return deploy;
    throw new Error('The orchestrator has no record of the start. Check the space on its disk.');
  }

  /** Stops the instances before deleting the service, because afterwards nothing shows when the hosts are clear. */
  async remove(atOnce = false): Promise<void> {
    if (!this.#exists) return;
    if (!atOnce) await this.stop(AbortSignal.timeout(60_000)).catch(() => undefined);
    await this.#client.deleteService(this.name).catch((error: { kind?: string }) => {
      if (error.kind !== 'not-found') throw error;
    });
    this.#exists = false;
  }
}
