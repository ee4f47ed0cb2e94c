import { createHash } from 'node:crypto';
import { chmodSync, mkdirSync, writeFileSync } from 'node:fs';
import { machine } from 'node:os';
import { dirname, join, normalize } from 'node:path';
import { EdgetideError } from '../../../lib/model/errors.ts';
import { ociArchitecture } from '../../../lib/model/image.ts';
import type { ImageSource } from '../../../lib/model/instance.ts';
import type { Offer } from '../../../lib/model/offer.ts';
import { isLoopback, parseSubnet, type Subnet } from '../../../lib/support/addresses.ts';
import { expand } from '../../../lib/support/expand.ts';
import { checkPortIsFree } from '../../../lib/support/listen.ts';
import { filesOf } from '../../configuration.ts';
import type { Listener, Readings } from '../../connections/counter.ts';
import { closeToOthers } from '../../disk.ts';
import { ProcessGroups } from '../../system/process-groups.ts';
import { countSockets, countUnaccepted, readSockets } from '../../system/sockets.ts';
import type { Consumption, Driver, DriverModule, Launch, OpenDriver, Pausable, Traffic } from '../driver.ts';
import { environmentOf, offerOn } from '../shared.ts';
import { LoopbackCounter } from './counters.ts';

export function detectProcesses(subnet?: string): OpenDriver {
  if (process.platform !== 'linux') {
    const problem = 'The process runtime needs Linux, where each process can have its own loopback address.';
    throw new EdgetideError('unavailable', problem, 'Run this on Linux, in a virtual machine or under WSL 2.');
  }
  const chosen = subnet === undefined ? undefined : parseSubnet(subnet);
  if (chosen && !isLoopback(chosen.gateway)) {
    throw new EdgetideError('invalid', `Processes cannot use ${subnet}.`, 'Give a subnet inside 127.0.0.0/8.');
  }
  return async ({ agentId, dataDir }) => new ProcessDriver(join(dataDir, 'processes'), chosen ?? subnetOf(agentId));
}

export default {
  detect: ({ processSubnet }) => detectProcesses(processSubnet),
  checks: ({ processSubnet }) => ({
    required: { loopback: () => detectProcesses(processSubnet) && 'each process can have an address' },
  }),
} satisfies DriverModule<{ processSubnet?: string }>;

/** The subnet is the same for one agent every time, and almost surely different for two agents on one machine. */
function subnetOf(agentId: string): Subnet {
  const digest = createHash('sha256').update(agentId).digest();
  return parseSubnet(`127.${1 + (digest.readUInt8(0) % 254)}.${digest.readUInt8(1)}.0/24`);
}

/** Runs each instance as a process group, at a loopback address of its own. */
class ProcessDriver implements Driver, Pausable {
  readonly runtime = 'process';
  readonly subnet: Subnet;
  readonly gateway: string;
  readonly #counter: LoopbackCounter;
  readonly #groups: ProcessGroups;

  constructor(root: string, subnet: Subnet) {
    this.subnet = subnet;
    this.gateway = subnet.gateway;
    this.#counter = new LoopbackCounter(subnet.gateway);
    this.#groups = new ProcessGroups(root);
    mkdirSync(root, { recursive: true });
    // Instances' logs are below it.
    closeToOthers(root);
  }

  offer(): Offer {
    return offerOn(this, ociArchitecture(machine()));
  }

  close(): void {}

  async pull(): Promise<ImageSource> {
    return 'local';
  }

  async start(launch: Launch): Promise<undefined> {
    const { id, address, spec } = launch;
    // Another program that listens on all addresses would otherwise pass this instance's probes.
    const setting = '`port` in the service. If that program is another instance, make it listen on $(HOST) alone';
    await checkPortIsFree({ who: 'The instance', address, port: spec.port, setting });
    const [program = ''] = spec.command ?? [];
    if (/^[^/]+\//.test(program) && !Object.hasOwn(spec.files ?? {}, normalize(program))) {
      const problem = `A process starts in a folder of its own, where there is no ${program}.`;
      throw new EdgetideError('invalid', problem, 'Give the program’s whole path.');
    }
    const cwd = join(this.#groups.folderOf(id), 'work');
    mkdirSync(cwd, { recursive: true, mode: 0o700 });
    for (const { path, content, mode } of filesOf(launch)) {
      mkdirSync(dirname(join(cwd, path)), { recursive: true });
      writeFileSync(join(cwd, path), content);
      chmodSync(join(cwd, path), mode);
    }
    const { PATH = '', HOME = cwd, LANG = 'C.UTF-8' } = process.env;
    const env = { PATH, HOME, LANG, HOST: address, PORT: String(spec.port), ...environmentOf(launch) };
    const command = (spec.command ?? []).map((word) => expand(word, env));
    await this.#groups.start(id, command, { cwd, env });
  }

  exited(id: string, signal: AbortSignal): Promise<string> {
    return this.#groups.exited(id, signal);
  }

  async pause(id: string): Promise<void> {
    this.#groups.signal(id, 'SIGSTOP');
  }

  async resume(id: string): Promise<void> {
    this.#groups.signal(id, 'SIGCONT');
  }

  remove(id: string, stopSeconds?: number): Promise<void> {
    return this.#groups.remove(id, stopSeconds);
  }

  async list(): Promise<{ id: string; running: boolean }[]> {
    return this.#groups.list();
  }

  logs(id: string, lines: number): Promise<string> {
    return this.#groups.logs(id, lines);
  }

  consumption(id: string): Promise<Consumption | undefined> {
    return this.#groups.consumption(id);
  }

  async traffic({ address, spec }: Launch): Promise<Traffic> {
    return { connections: countSockets(await readSockets('self'), address, spec.port) };
  }

  async acceptQueue({ address, spec }: Launch): Promise<number> {
    return countUnaccepted(await readSockets('self'), address, spec.port);
  }

  countConnections(listeners: readonly Listener[]): Promise<Readings> {
    return this.#counter.countConnections(listeners);
  }
}
