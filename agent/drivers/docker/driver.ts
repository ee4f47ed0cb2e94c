import type Docker from 'dockerode';
import { EdgetideError } from '../../../lib/model/errors.ts';
import type { Evicted } from '../../../lib/model/host-controls.ts';
import type { ImageSource, InstanceSpec } from '../../../lib/model/instance.ts';
import type { Offer } from '../../../lib/model/offer.ts';
import type { Subnet } from '../../../lib/support/addresses.ts';
import { parseOrNothing } from '../../../lib/support/parse-json.ts';
import { filesOf } from '../../configuration.ts';
import { BridgeCounter } from '../../connections/bridge-counter.ts';
import type { Listener, Readings } from '../../connections/counter.ts';
import { fullDiskProblem, hasUnder } from '../../disk.ts';
import { readIfPresent } from '../../system/procfs.ts';
import { countSockets, countUnaccepted, readSockets } from '../../system/sockets.ts';
import type {
  Consumption,
  Driver,
  DriverContext,
  ImageEvictor,
  Launch,
  Pausable,
  PullOptions,
  QuickMeter,
  ResolverList,
  SpareKeeper,
  SparePlan,
  StartOptions,
  Traffic,
  VolumeHost,
} from '../driver.ts';
import { AGENT_LABEL, INSTANCE_LABEL, offerOn, ownName, unless } from '../shared.ts';
import {
  containerOptions,
  isUp,
  logsOf,
  putFiles,
  removeContainer,
  setPaused,
  sharesHostKernel,
  stopAndRemove,
  waitForExit,
} from './container.ts';
import { type Cgroup, cgroupOf, countInNamespace, readCgroup } from './counters.ts';
import { type Engine, engineMessage } from './engine.ts';
import { evictFromDocker, pullIfMissing } from './images.ts';
import type { AgentNetwork } from './network.ts';
import type { NetworkPool } from './pool.ts';
import { createSoleWriter } from './sole-writer.ts';
import { DockerVolumes } from './volumes.ts';

const DISK_CHECK_EVERY_MS = 1000;
const LEAST_FREE_BYTES = 2 ** 20;
const DAEMON_SETTINGS = '/etc/docker/daemon.json';

/** Where a running container's counters are. A sandbox has no `pid` here, since it hides its sockets from the host. */
type Location = { pid?: number; cgroup?: Cgroup };

type Networking = { network: AgentNetwork; pool: NetworkPool };

export class DockerDriver implements Driver, Pausable, VolumeHost, ImageEvictor, QuickMeter, ResolverList, SpareKeeper {
  readonly runtime = 'docker';
  readonly subnet: Subnet;
  readonly gateway: string;
  readonly volumes: DockerVolumes;
  readonly #docker: Docker;
  readonly #architecture: string;
  readonly #context: DriverContext;
  readonly #network: AgentNetwork;
  readonly #pool: NetworkPool;
  readonly #sandboxes: BridgeCounter;
  /** By instance. These are kept because counting must go on while Docker is down. */
  readonly #locations = new Map<string, Location>();
  /** By instance. Docker keeps an image for as long as a container has it. */
  readonly #images = new Map<string, string | undefined>();
  /** The names of the containers that are being removed. */
  readonly #stopping = new Set<string>();
  readonly #diskTimer: NodeJS.Timeout;
  #diskProblem: string | undefined;

  /** `root` holds Docker's images, containers and volumes, and need not be on the agent's own disk. */
  constructor({ docker, architecture }: Engine, context: DriverContext, { network, pool }: Networking, root: string) {
    this.subnet = network.subnet;
    this.gateway = network.subnet.gateway;
    this.volumes = new DockerVolumes(docker, context.agentId);
    this.#docker = docker;
    this.#architecture = architecture;
    this.#context = context;
    this.#network = network;
    this.#pool = pool;
    this.#sandboxes = new BridgeCounter(`${context.agentId}_docker`, this.gateway, context.warn);
    this.#checkDisk(root);
    this.#diskTimer = setInterval(() => this.#checkDisk(root), DISK_CHECK_EVERY_MS).unref();
  }

  offer(): Offer {
    const { dockerVersion: version, problem, warning } = this.#network;
    return { ...offerOn(this, this.#architecture), version, problem: this.#diskProblem ?? problem, warning };
  }

  async close({ removeSpares = false } = {}): Promise<void> {
    clearInterval(this.#diskTimer);
    await this.#pool.close(removeSpares);
    this.#network.close();
  }

  keepSpares(plan: SparePlan): void {
    this.#pool.keep(plan);
  }

  spareAddresses({ ociRuntime }: InstanceSpec): string[] {
    return ociRuntime === undefined ? this.#pool.addresses : [];
  }

  configuredResolvers(): string[] {
    const { dns } = Object(parseOrNothing(readIfPresent(DAEMON_SETTINGS)));
    return Array.isArray(dns) ? dns : [];
  }

  async pull(
    { image = '' }: Pick<InstanceSpec, 'image'>,
    signal: AbortSignal,
    options?: PullOptions,
  ): Promise<ImageSource> {
    if (!options?.ahead && this.#images.values().some((used) => used === image)) return 'local';
    return pullIfMissing(this.#docker, image, signal, options);
  }

  evict(images: readonly string[]): Promise<Evicted> {
    return evictFromDocker(this.#docker, images);
  }

  async start(launch: Launch, options: StartOptions = {}): Promise<undefined> {
    const start = async (holder?: string): Promise<void> => {
      const container = await this.#create(launch, holder, options);
      await putFiles(container, filesOf(launch));
      await container.start();
    };
    const undo = (): Promise<void> => removeContainer(this.#container(launch.id));
    try {
      await this.#network.join(() => this.#pool.lend(launch, start, undo));
      this.#images.set(launch.id, launch.spec.image);
    } catch (error) {
      if (error instanceof EdgetideError) throw error;
      const problem = `Docker cannot start it: ${engineMessage(error)}.`;
      throw new EdgetideError('invalid', problem, 'Check the build’s image, command, files, volumes and resources.');
    }
  }

  exited(id: string, signal: AbortSignal): Promise<string> {
    const cutOff = this.#pool.lost(id).then(() => 'lost its network, since the container that held it has ended');
    return Promise.race([waitForExit(this.#container(id), signal), cutOff]);
  }

  async pause(id: string): Promise<void> {
    await setPaused(this.#container(id), true);
    // Its counters are found now, so that Docker is asked nothing more while a resume's first clients arrive.
    if (!this.#locations.has(id)) await this.#locate(id).catch(() => undefined);
  }

  resume(id: string): Promise<void> {
    return setPaused(this.#container(id), false);
  }

  async remove(id: string, stopSeconds?: number): Promise<void> {
    const container = this.#container(id);
    this.#stopping.add(container.id);
    this.#images.delete(id);
    try {
      await stopAndRemove(container, stopSeconds);
      await this.#pool.release(id);
    } finally {
      this.#stopping.delete(container.id);
      this.#locations.delete(id);
    }
  }

  async list(): Promise<{ id: string; running: boolean }[]> {
    const filters = { label: [`${AGENT_LABEL}=${this.#context.agentId}`] };
    const containers = await this.#docker.listContainers({ all: true, filters });
    return containers.map(({ Labels, State }) => {
      const id = String(Labels[INSTANCE_LABEL]);
      return { id, running: isUp(State) && !this.#pool.isCutOff(id) };
    });
  }

  logs(id: string, lines: number): Promise<string> {
    return logsOf(this.#container(id), lines);
  }

  async consumption(id: string): Promise<Consumption | undefined> {
    const stats = await unless([404], this.#container(id).stats({ stream: false, 'one-shot': true }));
    const { cpu_stats: cpu, memory_stats: memory, networks } = stats ?? {};
    if (!cpu || !memory?.usage) return undefined;
    // Like `docker stats`, this leaves out the page cache that the kernel can drop. Its name differs in cgroup v2.
    const cache = memory.stats?.total_inactive_file ?? memory.stats?.inactive_file ?? 0;
    const traffic = { received: networks?.eth0?.rx_bytes, sent: networks?.eth0?.tx_bytes };
    return { cpuSeconds: cpu.cpu_usage.total_usage / 1e9, memory: memory.usage - cache, ...traffic };
  }

  async quickConsumption(id: string): Promise<Consumption | undefined> {
    const { cgroup } = this.#locations.get(id) ?? (await this.#locate(id)) ?? {};
    return (cgroup && readCgroup(cgroup)) ?? this.consumption(id);
  }

  async traffic({ id, address, spec }: Launch): Promise<Traffic> {
    const location = await this.#locate(id);
    if (!location) return { connections: 0 };
    if (location.pid === undefined) return { bytes: (await this.consumption(id))?.sent ?? 0 };
    return { connections: countSockets(await readSockets(location.pid), address, spec.port) };
  }

  async acceptQueue({ id, address, spec }: Launch): Promise<number | undefined> {
    const { pid } = this.#locations.get(id) ?? (await this.#locate(id)) ?? {};
    return pid === undefined ? undefined : countUnaccepted(await readSockets(pid), address, spec.port);
  }

  async countConnections(listeners: readonly Listener[]): Promise<Readings> {
    await Promise.allSettled(listeners.map(({ id }) => this.#locations.get(id) ?? this.#locate(id)));
    const sandboxed = listeners.filter(({ id }) => this.#locations.has(id) && !this.#locations.get(id)?.pid);
    const readings = await this.#sandboxes.countConnections(sandboxed);
    for (const listener of listeners) {
      const pid = this.#locations.get(listener.id)?.pid;
      const reading = pid && (await countInNamespace(pid, listener));
      if (reading) readings.set(listener.id, reading);
    }
    return readings;
  }

  async #create(launch: Launch, holder: string | undefined, options: StartOptions): Promise<Docker.Container> {
    const { spec } = launch;
    const { access, signal = new AbortController().signal } = options;
    const create = (): Promise<Docker.Container> =>
      this.#docker.createContainer(containerOptions(launch, this.#context.agentId, holder));
    const claim = { spec, create, stopping: this.#stopping, signal };
    const attempt = (): Promise<Docker.Container> =>
      spec.exclusive ? createSoleWriter(this.#docker, claim) : create();
    const container = await unless([404], attempt());
    if (container) return container;
    // An image that `pull` took to be here can have lost its name, as by `docker rmi --force`.
    await pullIfMissing(this.#docker, spec.image ?? '', signal, { access });
    return attempt();
  }

  /** Returns undefined if the container does not run. */
  async #locate(id: string): Promise<Location | undefined> {
    const details = await unless([404], this.#container(id).inspect());
    if (!details?.State.Running) return undefined;
    const { Pid } = details.State;
    const cgroup = cgroupOf(readIfPresent(`/proc/${Pid}/cgroup`), details.Id);
    this.#locations.set(id, { pid: sharesHostKernel(details) ? Pid : undefined, cgroup });
    return this.#locations.get(id);
  }

  #checkDisk(root: string): void {
    const remedy = 'Free some space there, as with `docker image prune --all`.';
    const problem = hasUnder(LEAST_FREE_BYTES, root) ? fullDiskProblem(root, remedy) : undefined;
    if (problem === this.#diskProblem) return;
    this.#diskProblem = problem;
    if (problem) this.#context.warn(problem);
    this.#context.onChanged?.();
  }

  #container(id: string): Docker.Container {
    return this.#docker.getContainer(ownName(id, this.#context.agentId));
  }
}
