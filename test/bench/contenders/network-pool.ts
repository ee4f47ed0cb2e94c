import type Docker from 'dockerode';
import type { DockerHost } from '../../lab/harness/lab.ts';
import type { Comparison } from '../comparison.ts';
import { series } from '../support/alternate.ts';
import { megabytesOf, parentOf, proportionalMegabytesOf } from '../support/process-usage.ts';
import { until } from '../support/waiting.ts';
import type { Arena } from './arena.ts';
import type { Contender } from './contender.ts';
import { addAgent, type Orchestrator } from './edgetide-cluster.ts';
import { engineOf } from './peer-network.ts';

/** What an agent keeps when it is given no `--network-pool`. */
export const DEFAULT_POOL = 4;

/** An agent's networks made beforehand, as its Docker shows them. */
export class NetworkPool {
  readonly #host: DockerHost;
  readonly #serviceImage: string;
  readonly #size: number;

  constructor({ lab }: Arena, host: DockerHost, size: number) {
    this.#host = host;
    this.#serviceImage = lab.nginxImage;
    this.#size = size;
  }

  /** Adds an agent that is named as its host. With no `size`, its pool is the default. */
  static async ofNewAgent(
    arena: Arena,
    orchestrator: Orchestrator,
    host: DockerHost,
    size?: number,
  ): Promise<NetworkPool> {
    const flags = size === undefined ? [] : [`--network-pool=${size}`];
    await addAgent(orchestrator, host, { name: host.name, flags });
    return new NetworkPool(arena, host, size ?? DEFAULT_POOL);
  }

  untilFull(): Promise<void> {
    const what = `${this.#host.name} has ${this.#size} spare networks`;
    return until(what, async () => (await this.#spares()).length >= this.#size);
  }

  /** The contender begins with a full pool, and no other is timed while it refills. */
  around<Job>(contender: Contender<Job>): Contender<Job> {
    return {
      prepare: () => this.untilFull().then(contender.prepare),
      finish: async () => {
        await contender.finish?.();
        await this.untilFull();
      },
      undo: () => contender.undo().then(() => this.untilFull()),
    };
  }

  /** Of each spare's process and its containerd shim. What the kernel and Docker keep for it is not counted. */
  async memory(): Promise<Comparison> {
    await this.untilFull();
    const spares = await Promise.all(
      (await this.#spares()).map(({ Id }) => engineOf(this.#host).getContainer(Id).inspect()),
    );
    const pids = spares.flatMap(({ State }) => [State.Pid, parentOf(State.Pid)]);
    const total = (megabytes: (pid: number) => number): number[] => [
      pids.reduce((sum, pid) => sum + megabytes(pid), 0),
    ];
    return {
      measure: `Memory of a pool of ${spares.length} spare networks, with their shims`,
      unit: 'MB',
      ours: series('shared pages divided (PSS)', total(proportionalMegabytesOf)),
      peers: [
        series(
          'shared pages repeated (RSS)',
          total((pid) => megabytesOf(pid, 'VmRSS')),
        ),
      ],
    };
  }

  /** The running containers that are no instance, and whose network no instance has joined. */
  async #spares(): Promise<Docker.ContainerInfo[]> {
    const all = await engineOf(this.#host).listContainers({ all: true });
    const joined = new Set(all.map(({ HostConfig }) => HostConfig.NetworkMode.replace(/^container:/, '')));
    const isJoined = ({ Id, Names }: Docker.ContainerInfo): boolean =>
      joined.has(Id) || Names.some((name) => joined.has(name.slice(1)));
    return all.filter((each) => each.State === 'running' && each.Image !== this.#serviceImage && !isJoined(each));
  }
}
