import { addAbortListener } from 'node:events';
import { Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import type { Launch } from '../../agent/drivers/driver.ts';
import { environmentOf, offerOn } from '../../agent/drivers/shared.ts';
import { EdgetideError } from '../../lib/model/errors.ts';
import { exclusiveSources } from '../../lib/model/volume.ts';
import { parseSubnet, type Subnet } from '../../lib/support/addresses.ts';
import { sleep } from '../../lib/support/clock.ts';
import type { Process } from './network.ts';
import type { World } from './world.ts';

/** What can be wrong with a release. The service gives it as the variable FLAW. */
export const FLAWS = ['exits at once', 'never listens', 'exits after a while'];

export interface Container extends Launch {
  host: string;
  env: Record<string, string>;
  state: 'running' | 'paused' | 'exited';
  listensFrom: number;
  /** When it stopped answering, though it still runs. */
  hungSince?: number;
  /** The connections that it has accepted, and when the last was opened. */
  accepted: number;
  usedAt: number;
  onExit?(): void;
}

/** A container engine on one host. Its containers and volumes outlive the agent, as Docker's do. */
export class Runtime {
  readonly containers = new Map<string, Container>();
  /** Each volume holds a number, which rises with every writer. */
  readonly volumes = new Map<string, number>();
  readonly subnet: Subnet;
  readonly #images = new Set<string>();
  readonly #host: string;
  readonly #world: World;

  constructor(world: World, host: string, cidr: string) {
    this.#world = world;
    this.#host = host;
    this.subnet = parseSubnet(cidr);
  }

  at(address: string): Container | undefined {
    return this.containers.values().find((each) => each.address === address && each.state !== 'exited');
  }

  writerOf(source: string): Container | undefined {
    return this.containers
      .values()
      .find(({ state, spec }) => state !== 'exited' && exclusiveSources(spec.volumes).includes(source));
  }

  kill(container: Container): void {
    container.state = 'exited';
    container.onExit?.();
  }

  /** Stands in for the agent's network probe. */
  probe = ({ address }: Launch, signal: AbortSignal, onConnect?: () => void): Promise<void> => {
    const container = this.at(address);
    const isPaused = container?.state === 'paused';
    if (isPaused || container?.hungSince !== undefined) {
      if (onConnect) queueMicrotask(onConnect);
      return new Promise((_never, reject) => addAbortListener(signal, () => reject(signal.reason)));
    }
    if (container && container.listensFrom <= this.#world.clock.monotonic()) return Promise.resolve();
    return Promise.reject({ code: 'ECONNREFUSED' });
  };

  /** The driver contract, for one run of the agent. */
  driverFor(agent: Process) {
    const { clock, random, invariants } = this.#world;
    const { containers, subnet } = this;
    /** The engine finishes what it was asked for even if the agent dies meanwhile, but not after a power cut. */
    const inEngine = (longestMs: number, work: () => unknown) =>
      new Promise((resolve, reject) => {
        clock.after(random.between(1, longestMs), () => {
          if (this.#world.network.poweredOff.has(this.#host)) return;
          const done = Promise.try(work);
          if (agent.isAlive) done.then(resolve, reject);
          else done.catch(() => undefined);
        });
      });
    const setState = (id: string, state: Container['state']) => {
      const container = containers.get(id);
      if (!container || container.state === 'exited') throw new Error('It is not running.');
      container.state = state;
    };
    return {
      runtime: 'docker',
      subnet,
      // Without one, the agent's resolver opens no socket.
      gateway: undefined,
      offer: () => offerOn({ runtime: 'docker', subnet }, 'amd64'),
      pull: async ({ image }, signal, options) => {
        if (this.#images.has(image)) return 'local';
        await options?.onDownload?.();
        await sleep(random.between(100, 1500), signal, agent.clock);
        this.#images.add(image);
        return 'pulled';
      },
      start: (launch) => inEngine(150, () => this.#start(launch)),
      pause: (id) => inEngine(30, () => setState(id, 'paused')),
      resume: (id) => inEngine(30, () => setState(id, 'running')),
      exited: (id) =>
        new Promise((resolve) => {
          const container = containers.get(id);
          const tell = () => agent.clock.after(2, () => resolve('exited with code 1'));
          if (!container || container.state === 'exited') tell();
          else container.onExit = tell;
        }),
      remove: (id) => {
        if (containers.has(id)) invariants.stopping(containers.get(id));
        // One that ignores the request to stop goes on writing until it is killed.
        return inEngine(random.chance(0.1) ? 3000 : 200, () => void containers.delete(id));
      },
      list: async () => [...containers.values()].map(({ id, state }) => ({ id, running: state !== 'exited' })),
      logs: async () => '',
      consumption: async () => undefined,
      traffic: async ({ id }) => ({ connections: this.#openAt(id) }),
      countConnections: async (listeners) =>
        new Map(
          listeners.map(({ id }) => [
            id,
            { accepted: Math.floor(containers.get(id)?.accepted ?? 0), open: this.#openAt(id) },
          ]),
        ),
      close: () => undefined,
      volumes: {
        has: async (source) => this.volumes.has(source),
        delete: async (source) => {
          this.#refuseIfWritten(source);
          const existed = this.volumes.delete(source);
          invariants.volumeDeleted(source);
          return existed;
        },
        export: async ({ source }, _signal, send) => {
          if (!this.volumes.has(source)) throw new EdgetideError('not-found', 'There is no such volume.', '');
          this.#refuseIfWritten(source);
          await send(Readable.from(String(this.volumes.get(source))));
        },
        import: async ({ source }, _signal, tar) => {
          const content = await text(tar);
          if (this.volumes.has(source)) throw new EdgetideError('conflict', 'The volume is not empty.', '');
          this.volumes.set(source, Number(content));
          this.#world.trace.count('volume copied');
          return content.length;
        },
      },
    };
  }

  #start(launch: Launch): undefined {
    const { clock, random, invariants } = this.#world;
    const { id, spec } = launch;
    if (this.containers.has(id)) throw new Error('Its name is taken.');
    if (spec.exclusive) for (const source of exclusiveSources(spec.volumes)) this.#refuseIfWritten(source);
    const env = environmentOf(launch);
    const bootMs = env.FLAW === 'never listens' || env.FLAW === 'exits at once' ? Infinity : random.between(5, 300);
    // A test can slow a start with the variable that test/support/guest.js reads.
    const listensFrom = clock.monotonic() + bootMs + Number(env.LISTEN_AFTER_MS ?? 0);
    const container: Container = {
      ...launch,
      host: this.#host,
      env,
      state: 'running',
      listensFrom,
      accepted: 0,
      usedAt: -Infinity,
    };
    invariants.starting(container, this);
    this.containers.set(id, container);
    if (env.FLAW === 'exits at once') clock.after(10, () => this.kill(container));
    if (env.FLAW === 'exits after a while') clock.after(random.between(500, 6000), () => this.kill(container));
  }

  #openAt(id: string): number {
    return Number(this.#world.clock.monotonic() - this.containers.get(id)?.usedAt < 1500);
  }

  #refuseIfWritten(source: string): undefined {
    const writer = this.writerOf(source);
    if (writer) throw new EdgetideError('conflict', `${writer.id} still has the volume ${source}.`, '');
  }
}
