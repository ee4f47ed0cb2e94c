import { spawn } from 'node:child_process';
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { chmodSync, closeSync, mkdirSync, openSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { machine } from 'node:os';
import { dirname, join, normalize } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { codeOf, EdgetideError } from '../../../lib/model/errors.ts';
import { ociArchitecture } from '../../../lib/model/image.ts';
import type { ImageSource } from '../../../lib/model/instance.ts';
import type { Offer } from '../../../lib/model/offer.ts';
import { SERVICE_DEFAULTS } from '../../../lib/model/service.ts';
import { isLoopback, parseSubnet, type Subnet } from '../../../lib/support/addresses.ts';
import { expand } from '../../../lib/support/expand.ts';
import { checkPortIsFree } from '../../../lib/support/listen.ts';
import { filesOf } from '../../configuration.ts';
import type { Listener, Readings } from '../../connections/counter.ts';
import { closeToOthers } from '../../disk.ts';
import { tailOfFile, trimLog } from '../../system/log-file.ts';
import { bootId, type ProcessStat, parseStat, readOrThrow, residentBytes, statOf } from '../../system/procfs.ts';
import { countSockets, readSockets } from '../../system/sockets.ts';
import type { Consumption, Driver, DriverModule, Launch, OpenDriver, Pausable, Traffic } from '../driver.ts';
import { environmentOf, offerOn } from '../shared.ts';
import { LoopbackCounter, ProcessGroups } from './counters.ts';

// The child records its own identity before it becomes the service, so an agent that is killed at any moment
// leaves no process that it cannot find again. The command's words are arguments, never part of the script.
const RECORD_AND_RUN = 'command -p cat /proc/sys/kernel/random/boot_id /proc/$$/stat >"$0" && exec "$@"';
const EXIT_POLL_MS = 200;
const SCAN_KEPT_MS = 1000;
const POLLS_PER_LOG_TRIM = 25;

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

/** Runs each instance as a process group with a folder of its own, which holds its identity and its log. */
class ProcessDriver implements Driver, Pausable {
  readonly runtime = 'process';
  readonly subnet: Subnet;
  readonly gateway: string;
  readonly #root: string;
  readonly #counter: LoopbackCounter;
  readonly #groups = new ProcessGroups();
  readonly #bootId = bootId();
  /** Only a parent learns an exit code, so adopted processes are missing here. */
  readonly #children = new Map<string, { pid: number; ending?: string }>();

  constructor(root: string, subnet: Subnet) {
    this.subnet = subnet;
    this.gateway = subnet.gateway;
    this.#counter = new LoopbackCounter(subnet.gateway);
    this.#root = root;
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
    const cwd = join(this.#root, id, 'work');
    mkdirSync(cwd, { recursive: true, mode: 0o700 });
    for (const { path, content, mode } of filesOf(launch)) {
      mkdirSync(dirname(join(cwd, path)), { recursive: true });
      writeFileSync(join(cwd, path), content);
      chmodSync(join(cwd, path), mode);
    }
    const { PATH = '', HOME = cwd, LANG = 'C.UTF-8' } = process.env;
    const env = { PATH, HOME, LANG, HOST: address, PORT: String(spec.port), ...environmentOf(launch) };
    const script = ['-c', RECORD_AND_RUN, join(this.#root, id, 'identity')];
    const log = openSync(this.#logPath(id), 'a', 0o600);
    try {
      const words = [...script, ...(spec.command ?? []).map((word) => expand(word, env))];
      const child = spawn('/bin/sh', words, { cwd, env, detached: true, stdio: ['ignore', log, log] });
      await once(child, 'spawn');
      const known: { pid: number; ending?: string } = { pid: Number(child.pid) };
      this.#children.set(id, known);
      child.unref();
      child.on('exit', (code, signal) => {
        known.ending = signal ? `was killed by ${signal}` : `exited with code ${code}`;
      });
    } finally {
      closeSync(log);
    }
  }

  async exited(id: string, signal: AbortSignal): Promise<string> {
    for (let polls = 1; this.#isRunning(id); polls++) {
      await sleep(EXIT_POLL_MS, undefined, { signal });
      if (polls % POLLS_PER_LOG_TRIM === 0) await trimLog(this.#logPath(id)).catch(() => undefined);
    }
    return this.#children.get(id)?.ending ?? 'exited';
  }

  async pause(id: string): Promise<void> {
    signalGroup(this.#groupOf(id), 'SIGSTOP');
  }

  async resume(id: string): Promise<void> {
    signalGroup(this.#groupOf(id), 'SIGCONT');
  }

  async remove(id: string, stopSeconds: number = SERVICE_DEFAULTS.stopTimeout): Promise<void> {
    const group = this.#groupOf(id);
    const deadline = performance.now() + stopSeconds * 1000;
    if (group !== undefined) {
      signalGroup(group, 'SIGTERM');
      signalGroup(group, 'SIGCONT');
      // A signal still finds a group of zombies, which a slow init may keep for long.
      while (signalGroup(group, 0) && (await this.#groups.members(group, performance.now())).length > 0) {
        if (performance.now() > deadline) signalGroup(group, 'SIGKILL');
        await sleep(50);
      }
    }
    this.#children.delete(id);
    rmSync(join(this.#root, id), { recursive: true, force: true });
  }

  async list(): Promise<{ id: string; running: boolean }[]> {
    return readdirSync(this.#root).map((id) => ({ id, running: this.#isRunning(id) }));
  }

  logs(id: string, lines: number): Promise<string> {
    return tailOfFile(this.#logPath(id), lines);
  }

  async consumption(id: string): Promise<Consumption | undefined> {
    const group = this.#groupOf(id);
    if (group === undefined) return undefined;
    const recent = await this.#groups.members(group, performance.now() - SCAN_KEPT_MS);
    const known = recent.length > 0 ? recent : await this.#groups.members(group, performance.now());
    const members = known.flatMap(({ pid }) => statOf(pid) ?? []);
    if (members.length === 0) return undefined;
    return {
      cpuSeconds: members.reduce((sum, { cpuSeconds }) => sum + cpuSeconds, 0),
      memory: members.reduce((sum, { pid }) => sum + residentBytes(pid), 0),
    };
  }

  async traffic({ address, spec }: Launch): Promise<Traffic> {
    return { connections: countSockets(await readSockets('self'), address, spec.port) };
  }

  countConnections(listeners: readonly Listener[]): Promise<Readings> {
    return this.#counter.countConnections(listeners);
  }

  #logPath(id: string): string {
    return join(this.#root, id, 'log');
  }

  #recorded(id: string): ProcessStat | undefined {
    const [boot, stat = ''] = readOrThrow(join(this.#root, id, 'identity')).split('\n');
    return boot === this.#bootId ? parseStat(stat) : undefined;
  }

  #isRunning(id: string): boolean {
    const child = this.#children.get(id);
    if (child) return child.ending === undefined;
    const group = this.#groupOf(id);
    return group !== undefined && statOf(group)?.zombie === false;
  }

  /** A group can outlive its leader, but is not ours any more once another process has the leader's ID. */
  #groupOf(id: string): number | undefined {
    const recorded = this.#recorded(id);
    if (!recorded) return this.#children.get(id)?.pid;
    const holder = statOf(recorded.pid);
    return holder && holder.startTime !== recorded.startTime ? undefined : recorded.pid;
  }
}

/** Returns false if there is no such group. */
function signalGroup(group: number | undefined, signal: NodeJS.Signals | 0): boolean {
  try {
    return group !== undefined && process.kill(-group, signal);
  } catch (error) {
    if (codeOf(error) !== 'ESRCH') throw error;
    return false;
  }
}
