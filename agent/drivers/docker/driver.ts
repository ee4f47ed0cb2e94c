import { setTimeout as sleep } from 'node:timers/promises';
import type Docker from 'dockerode';
import { EdgetideError } from '../../../lib/model/errors.ts';
import type { Evicted } from '../../../lib/model/host-controls.ts';
import type { ImageSource, InstanceSpec } from '../../../lib/model/instance.ts';
import type { Offer } from '../../../lib/model/offer.ts';
import { SERVICE_DEFAULTS } from '../../../lib/model/service.ts';
import { parseSubnet, type Subnet } from '../../../lib/support/addresses.ts';
import { expand } from '../../../lib/support/expand.ts';
import { filesOf } from '../../configuration.ts';
import { BridgeCounter } from '../../connections/bridge-counter.ts';
import type { ConnectionReading, Listener } from '../../connections/counter.ts';
import { readIfPresent } from '../../system/procfs.ts';
import { countSockets, readSockets, UNFINISHED } from '../../system/sockets.ts';
import type { ImageEvictor, Pausable, QuickMeter, VolumeHost } from '../driver.ts';
import {
  type Consumption,
  type Driver,
  type DriverContext,
  environmentOf,
  type Launch,
  type OpenDriver,
  offerOn,
  ownName,
  type PullOptions,
  type StartOptions,
  type Traffic,
} from '../driver.ts';
import { putFiles, removeContainer, stopContainer } from './container.ts';
import { type Cgroup, cgroupOf, countInNamespace, readCgroup } from './counters.ts';
import {
  AGENT_LABEL,
  connectToEngine,
  type Engine,
  engineMessage,
  exitReason,
  INSTANCE_LABEL,
  pullIfMissing,
  SERVICE_LABEL,
  setPaused,
  sharesHostKernel,
  unframeLogs,
  unless,
  waitForExit,
} from './engine.ts';
import { DockerDisk, evictFromDocker } from './images.ts';
import { AgentNetwork, networkName } from './network.ts';
import { createSoleWriter } from './sole-writer.ts';
import { DockerVolumes } from './volumes.ts';

const ENGINE_RETRY_MS = 500;

/** Where a running container's sockets are: in the network namespace of a process, or out of sight. */
type Home = number | 'sandbox';

export async function detectDocker(socketPath: string, subnet?: string): Promise<OpenDriver> {
  const wanted = subnet === undefined ? undefined : parseSubnet(subnet);
  const engine = await connectToEngine(socketPath);
  return async (context) => {
    const network = await AgentNetwork.open(engine, context, wanted);
    const driver = new DockerDriver(engine, context, network, await DockerDisk.open(engine.docker, context));
    await driver.volumes.clearLeftovers().catch((error: unknown) => context.warn(engineMessage(error)));
    return driver;
  };
}

class DockerDriver implements Driver, Pausable, VolumeHost, ImageEvictor, QuickMeter {
  readonly runtime = 'docker';
  readonly subnet: Subnet;
  readonly gateway: string;
  readonly volumes: DockerVolumes;
  readonly #architecture: string;
  readonly #docker: Docker;
  readonly #network: AgentNetwork;
  readonly #disk: DockerDisk;
  readonly #agentId: string;
  readonly #sandboxes: BridgeCounter;
  /** By instance. It does not change while one runs, and counting must go on while Docker is down. */
  readonly #homes = new Map<string, Home>();
  readonly #cgroups = new Map<string, Cgroup | undefined>();
  /** The names of the containers that are being removed. */
  readonly #stopping = new Set<string>();

  constructor(
    { docker, architecture }: Engine,
    { agentId, warn }: DriverContext,
    network: AgentNetwork,
    disk: DockerDisk,
  ) {
    this.#architecture = architecture;
    this.gateway = network.subnet.gateway;
    this.subnet = network.subnet;
    this.#network = network;
    this.#disk = disk;
    this.volumes = new DockerVolumes(docker, agentId);
    this.#docker = docker;
    this.#agentId = agentId;
    this.#sandboxes = new BridgeCounter(`${agentId}_docker`, network.subnet.gateway, warn);
  }

  offer(): Offer {
    const { dockerVersion: version, warning } = this.#network;
    const problem = this.#disk.problem ?? this.#network.problem;
    return { ...offerOn(this, this.#architecture), version, problem, warning };
  }

  close(): void {
    this.#network.close();
    this.#disk.close();
  }

  pull({ image = '' }: Pick<InstanceSpec, 'image'>, signal: AbortSignal, options?: PullOptions): Promise<ImageSource> {
    return pullIfMissing(this.#docker, image, signal, options);
  }

  evict(images: readonly string[]): Promise<Evicted> {
    return evictFromDocker(this.#docker, images);
  }

  async start(launch: Launch, { signal }: StartOptions = {}): Promise<undefined> {
    const { spec } = launch;
    const create = (): Promise<Docker.Container> => this.#docker.createContainer(this.#containerOptions(launch));
    const claim = { spec, create, isStopping: (name: string) => this.#stopping.has(name), signal };
    try {
      await this.#network.join(async () => {
        const container = await (spec.exclusive ? createSoleWriter(this.#docker, claim) : create());
        await putFiles(container, filesOf(launch));
        await container.start();
      });
    } catch (error) {
      if (error instanceof EdgetideError) throw error;
      const problem = `Docker cannot start it: ${engineMessage(error)}.`;
      throw new EdgetideError('invalid', problem, 'Check the build’s image, command, files, volumes and resources.');
    }
  }

  async exited(id: string, signal: AbortSignal): Promise<string> {
    for (;;) {
      try {
        const container = this.#container(id);
        await unless([404], waitForExit(this.#docker, container.id, signal));
        const found = await unless([404], container.inspect());
        if (!found) return 'was removed from Docker';
        const reason = exitReason(found);
        if (reason) return reason;
      } catch {
        // Containers can outlive a restart of Docker, so its silence says nothing; the probes will.
      }
      await sleep(ENGINE_RETRY_MS, undefined, { signal });
    }
  }

  pause(id: string): Promise<void> {
    return setPaused(this.#container(id), true);
  }

  resume(id: string): Promise<void> {
    return setPaused(this.#container(id), false);
  }

  async remove(id: string, stopSeconds?: number): Promise<void> {
    const container = this.#container(id);
    this.#homes.delete(id);
    this.#stopping.add(container.id);
    try {
      await stopContainer(container, stopSeconds);
      await removeContainer(container);
    } finally {
      this.#stopping.delete(container.id);
    }
    this.#cgroups.delete(id);
  }

  async list(): Promise<{ id: string; running: boolean }[]> {
    const filters = { label: [`${AGENT_LABEL}=${this.#agentId}`] };
    const containers = await this.#docker.listContainers({ all: true, filters });
    return containers.map(({ Labels, State }) => ({
      id: String(Labels[INSTANCE_LABEL]),
      running: State === 'running' || State === 'paused',
    }));
  }

  async logs(id: string, lines: number): Promise<string> {
    const framed = await unless([404], this.#container(id).logs({ stdout: true, stderr: true, tail: lines }));
    return Buffer.isBuffer(framed) ? unframeLogs(framed) : '';
  }

  async consumption(id: string): Promise<Consumption | undefined> {
    const { cpu_stats: cpu, memory_stats: memory, networks } = (await this.#stats(id)) ?? {};
    if (!cpu || !memory?.usage) return undefined;
    // The page cache that the kernel can drop is left out, as `docker stats` does; cgroup v1 and v2 name it apart.
    const cache = memory.stats?.total_inactive_file ?? memory.stats?.inactive_file ?? 0;
    const traffic = { received: networks?.eth0?.rx_bytes, sent: networks?.eth0?.tx_bytes };
    return { cpuSeconds: cpu.cpu_usage.total_usage / 1e9, memory: memory.usage - cache, ...traffic };
  }

  async quickConsumption(id: string): Promise<Consumption | undefined> {
    if (!this.#cgroups.has(id)) await this.#findHome(id);
    const cgroup = this.#cgroups.get(id);
    return (cgroup && readCgroup(cgroup)) ?? this.consumption(id);
  }

  async traffic({ id, address, spec }: Launch): Promise<Traffic> {
    const home = await this.#findHome(id);
    if (home === 'sandbox') return { bytes: (await this.consumption(id))?.sent ?? 0 };
    return { connections: home ? countSockets(await readSockets(home), address, spec.port, UNFINISHED) : 0 };
  }

  async countConnections(listeners: readonly Listener[]): Promise<Map<string, ConnectionReading>> {
    const unknown = listeners.filter(({ id }) => !this.#homes.has(id));
    await Promise.allSettled(unknown.map(({ id }) => this.#findHome(id)));
    const sandboxed = listeners.filter(({ id }) => this.#homes.get(id) === 'sandbox');
    const readings = await this.#sandboxes.countConnections(sandboxed);
    for (const listener of listeners) {
      const home = this.#homes.get(listener.id);
      const reading = typeof home === 'number' ? await countInNamespace(home, listener) : undefined;
      if (reading) readings.set(listener.id, reading);
    }
    return readings;
  }

  /** Undefined if it does not run. */
  async #findHome(id: string): Promise<Home | undefined> {
    const details = await unless([404], this.#container(id).inspect());
    if (!details?.State.Running) return undefined;
    const home = sharesHostKernel(details) ? details.State.Pid : 'sandbox';
    this.#homes.set(id, home);
    this.#cgroups.set(id, cgroupOf(readIfPresent(`/proc/${details.State.Pid}/cgroup`), details.Id));
    return home;
  }

  #stats(id: string): Promise<Docker.ContainerStats | undefined> {
    return unless([404], this.#container(id).stats({ stream: false, 'one-shot': true }));
  }

  #container(id: string): Docker.Container {
    return this.#docker.getContainer(ownName(id, this.#agentId));
  }

  #containerOptions(launch: Launch): Docker.ContainerCreateOptions {
    const { id, address, spec, resolver } = launch;
    const env = environmentOf(launch);
    const network = networkName(this.#agentId);
    const fixedAddress = address.includes(':') ? { IPv6Address: address } : { IPv4Address: address };
    return {
      name: ownName(id, this.#agentId),
      Image: spec.image,
      Hostname: id,
      Cmd: spec.command?.map((word) => expand(word, env)),
      Env: Object.entries(env).map(([name, value]) => `${name}=${value}`),
      // The agent probes it. An image's own check would only add connections that look like clients.
      Healthcheck: { Test: ['NONE'] },
      // Docker goes by it when it stops the container itself, as the host shuts down.
      StopTimeout: Math.ceil(spec.stopTimeout ?? SERVICE_DEFAULTS.stopTimeout),
      Volumes: spec.scratch && Object.fromEntries(spec.scratch.map((path) => [path, {}])),
      Labels: {
        [AGENT_LABEL]: this.#agentId,
        [INSTANCE_LABEL]: id,
        [SERVICE_LABEL]: spec.service,
        'io.edgetide.build': spec.build,
        'io.edgetide.revision': String(spec.revision),
      },
      HostConfig: {
        NetworkMode: network,
        // Docker's own DNS asks these in turn, from inside the container's network.
        Dns: resolver && [resolver.address, ...resolver.fallbacks],
        Binds: spec.volumes,
        Runtime: spec.ociRuntime,
        NanoCpus: spec.cpus && Math.round(spec.cpus * 1e9),
        Memory: spec.memory,
        MemorySwap: spec.memory,
        LogConfig: { Type: 'json-file', Config: { 'max-size': '4m', 'max-file': '2' } },
      },
      NetworkingConfig: { EndpointsConfig: { [network]: { IPAMConfig: fixedAddress } } },
    };
  }
}
