import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import { type Batch, playLoad } from '../../evaluation/experiment/load.ts';
import { SAMPLE_DOWNLOAD, sampleService } from '../../evaluation/experiment/samples/builds.ts';
import type { Destination } from '../../evaluation/experiment/visit.ts';

import type { LocalHosts } from '../../fleet/hosts/index.ts';

import type { Fleet } from '../../fleet/index.ts';
import { EdgetideError } from '../../lib/model/errors.ts';
import type { Service } from '../../lib/model/service.ts';

const HOSTS = 3;
const START_LIMIT_MS = 70_000;
const LOOPBACK_OF_WILDCARD: Record<string, string> = { '0.0.0.0': '127.0.0.1', '::': '::1' };

/** For a sandbox whose service stays in the store between runs, with its owner's changes. */
interface Keeping {
  /** Whether a stored service is taken even if it no longer runs the sample server. */
  takesAny: boolean;
  keepsPort: boolean;
}

const runsSample = (command: string[] = []): boolean => command.some((word) => word.includes('sample-server'));

/** Returns a stored service with the sample's paths of today, since Node.js or the package may have moved. */
function refreshed(stored: Service, sample: Service, { keepsPort }: Keeping): Service {
  const builds = Object.entries(stored.builds).map(([name, build]) => {
    const [, program = '', ...rest] = build.command ?? [];
    if (!program.endsWith('/experiment/sample-server.js')) return [name, build];
    return [name, { ...build, command: [...(sample.builds.blue?.command ?? []), ...rest] }];
  });
  return { ...stored, port: keepsPort ? stored.port : sample.port, builds: Object.fromEntries(builds) };
}

/** Three local agents, the sample service and its clients. The demo and the sample node both run one. */
export class Sandbox {
  readonly #fleet: Fleet;
  readonly #name: string;
  readonly #port: number;
  readonly #keeping: Keeping | undefined;
  readonly #hosts: LocalHosts;
  readonly #closed = new AbortController();
  #starting: Promise<unknown> = Promise.resolve();
  #applied = false;

  constructor(fleet: Fleet, name: string, port: number, keeping?: Keeping) {
    this.#fleet = fleet;
    this.#name = name;
    this.#port = port;
    this.#keeping = keeping;
    this.#hosts = fleet.localHosts();
  }

  get closed(): boolean {
    return this.#closed.signal.aborted;
  }

  /** Resolves once the service can be looked up and answers. */
  start(): Promise<Destination> {
    const starting = this.#start();
    this.#starting = starting.catch(() => undefined);
    return starting;
  }

  play(batches: Iterable<number>, first: Destination, onBatch: (batch: Batch) => void): Promise<void> {
    const destination = (): Destination => this.#destination() ?? first;
    return playLoad({ batches, interval: this.#fleet.interval, destination, onBatch }, this.#closed.signal);
  }

  async close(): Promise<void> {
    this.#closed.abort();
    await this.#starting;
    if (this.#applied && !this.#keeping && this.#fleet.leadership.leads && this.#fleet.view.services.has(this.#name))
      await this.#fleet.client().deleteService(this.#name);
    await this.#hosts.close();
  }

  async #start(): Promise<Destination> {
    const sample = sampleService(this.#name, this.#port);
    const existing = this.#fleet.view.services.get(this.#name)?.service;
    if (existing && !this.#keeping?.takesAny && !runsSample(existing.builds.blue?.command)) {
      const problem = `The fleet already has a service called ${this.#name}, which the sample would replace.`;
      throw new EdgetideError('conflict', problem, 'Give the sample another name, or use another data directory.');
    }
    await this.#hosts.start(HOSTS);
    const kept = existing && this.#keeping && refreshed(existing, sample, this.#keeping);
    if (!kept || !isDeepStrictEqual(kept, existing)) await this.#fleet.client().apply(kept ?? sample);
    this.#applied = true;

    const deadline = performance.now() + START_LIMIT_MS;
    for (;;) {
      const destination = this.#destination();
      const instances = this.#fleet.view.served(this.#name);
      if (destination && instances.some(({ state }) => state === 'ready')) return destination;
      const failure = instances.find(({ state }) => state === 'failed')?.reason;
      // The owner may have put a kept service to sleep or broken it, and needs the demo running to change that.
      const isLate = performance.now() > deadline;
      if (destination && kept && (failure || isLate || this.#fleet.view.status(this.#name).desired === 0))
        return destination;
      if (failure) throw new EdgetideError('unavailable', 'The sample service did not start.', failure);
      if (isLate) {
        const remedy = 'Check that the flow has a balancer node, and that it shows no error.';
        throw new EdgetideError('unavailable', 'The sample service cannot be looked up.', remedy);
      }
      await sleep(50, undefined, { signal: this.#closed.signal });
    }
  }

  #destination(): Destination | undefined {
    const [server] = this.#fleet.view.nameServers();
    if (!server) return undefined;
    const nameServer = { address: LOOPBACK_OF_WILDCARD[server.address] ?? server.address, port: server.port };
    const port = this.#fleet.view.services.get(this.#name)?.service.port ?? this.#port;
    return { nameServer, name: `${this.#name}.${server.zone}`, port, path: SAMPLE_DOWNLOAD };
  }
}
