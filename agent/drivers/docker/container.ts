import { constants } from 'node:os';
import { addAbortSignal, type Readable } from 'node:stream';
import { finished } from 'node:stream/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import type Docker from 'dockerode';
import { SERVICE_DEFAULTS } from '../../../lib/model/service.ts';
import { expand } from '../../../lib/support/expand.ts';
import type { PlacedFile } from '../../configuration.ts';
import { readIfPresent } from '../../system/procfs.ts';
import type { Launch } from '../driver.ts';
import { containerLabels, DEAF_STOP_SECONDS, environmentOf, exitedWith, ownName, unless } from '../shared.ts';
import { cgroupOf } from './counters.ts';
import { engineMessage } from './engine.ts';

const ENGINE_RETRY_MS = 500;
const REMOVAL_POLL_MS = 100;

export function networkName(agentId: string): string {
  return `edgetide-${agentId}`;
}

/** The options that give a container a namespace of its own on the agent's network. */
export function ownNetworkOptions(
  { address, resolver }: Pick<Launch, 'address' | 'resolver'>,
  agentId: string,
): Docker.ContainerCreateOptions {
  const network = networkName(agentId);
  const fixedAddress = address.includes(':') ? { IPv6Address: address } : { IPv4Address: address };
  return {
    // Docker's own DNS asks these in turn, from inside the container's network.
    HostConfig: { NetworkMode: network, Dns: resolver && [resolver.address, ...resolver.fallbacks] },
    NetworkingConfig: { EndpointsConfig: { [network]: { IPAMConfig: fixedAddress } } },
  };
}

/** A container that joins a `holder` has that one's address, resolvers and host name. Docker refuses any others. */
export function containerOptions(launch: Launch, agentId: string, holder?: string): Docker.ContainerCreateOptions {
  const { id, spec } = launch;
  const env = environmentOf(launch);
  const network = holder
    ? { HostConfig: { NetworkMode: `container:${holder}` } }
    : { ...ownNetworkOptions(launch, agentId), Hostname: id };
  return {
    ...network,
    name: ownName(id, agentId),
    Image: spec.image,
    Cmd: spec.command?.map((word) => expand(word, env)),
    Env: Object.entries(env).map(([name, value]) => `${name}=${value}`),
    // The agent probes it. An image's own check would only add connections that look like clients.
    Healthcheck: { Test: ['NONE'] },
    // Docker uses this when it stops the container itself, as the host shuts down.
    StopTimeout: Math.ceil(spec.stopTimeout ?? SERVICE_DEFAULTS.stopTimeout),
    Volumes: spec.scratch && Object.fromEntries(spec.scratch.map((path) => [path, {}])),
    Labels: containerLabels(launch, agentId),
    HostConfig: {
      ...network.HostConfig,
      Binds: spec.volumes,
      Runtime: spec.ociRuntime,
      NanoCpus: spec.cpus && Math.round(spec.cpus * 1e9),
      Memory: spec.memory,
      MemorySwap: spec.memory,
      LogConfig: { Type: 'json-file', Config: { 'max-size': '4m', 'max-file': '2' } },
    },
  };
}

/** Whether a container runs, by its state in Docker's list. */
export function isUp(state: string): boolean {
  return state === 'running' || state === 'paused';
}

/** Writes files into a container that has not started. Docker makes any folder that they need. */
export async function putFiles(container: Docker.Container, files: readonly PlacedFile[]): Promise<void> {
  if (files.length === 0) return;
  const { Header, Pack, ReadEntry } = await import('tar');
  const archive = new Pack();
  for (const { path, content, mode, owner } of files) {
    const fields = { path: path.slice(1), size: content.length, mode, uid: owner, gid: owner, mtime: new Date() };
    const entry = new ReadEntry(new Header({ type: 'File', ...fields }));
    archive.add(entry);
    entry.end(content);
  }
  await container.putArchive(await archive.end().concat(), { path: '/', noOverwriteDirNonDir: true });
}

/** Docker resumes a paused container after the signal, so that it can handle it. */
export async function stopAndRemove(container: Docker.Container, stopSeconds: number | undefined): Promise<void> {
  const seconds =
    stopSeconds ?? ((await ignoresStopSignal(container)) ? DEAF_STOP_SECONDS : SERVICE_DEFAULTS.stopTimeout);
  await unless([304, 404], container.stop({ t: Math.ceil(seconds) }));
  await removeContainer(container);
}

/** Also removes the container's anonymous volumes, which hold its scratch space. */
export async function removeContainer(container: Docker.Container): Promise<void> {
  try {
    await unless([404], container.remove({ force: true, v: true }));
  } catch (error) {
    // A second removal that cuts a stop short ends at the same moment as the first.
    if (!engineMessage(error).includes('already in progress')) throw error;
    await sleep(REMOVAL_POLL_MS);
    await removeContainer(container);
  }
}

/** True only if it is certain that the container cannot hear its stop signal, and it has no data to keep whole. */
async function ignoresStopSignal(container: Docker.Container): Promise<boolean> {
  const details = await unless([404], container.inspect());
  if (!details?.State.Running || details.State.Paused || !sharesHostKernel(details)) return false;
  if (details.HostConfig.Binds?.some((bind) => !bind.endsWith(':ro'))) return false;
  const read = (file: string): string => readIfPresent(`/proc/${details.State.Pid}/${file}`);
  if (!cgroupOf(read('cgroup'), details.Id)) return false;
  const { StopSignal } = details.Config as { StopSignal?: string };
  return isDeaf(StopSignal || 'SIGTERM', read('status'), read('wchan'), read('status'));
}

/**
 * The kernel drops a signal for a process 1 that neither catches nor blocks it. A process inside sigwait(), such as
 * tini, shows neither and still gets it. So this also takes its wait channel, read between two readings of its status.
 */
function isDeaf(signal: string, before: string, sleepsIn: string, after: string): boolean {
  const field = (status: string, name: string): string | undefined =>
    new RegExp(`^${name}:\\s*(\\w+)`, 'm').exec(status)?.[1];
  const number = constants.signals[signal as NodeJS.Signals];
  if (number === undefined || !/^[a-z_]/i.test(sleepsIn) || /sig(timed)?wait/.test(sleepsIn)) return false;
  const hasSlept =
    [before, after].every((status) => field(status, 'State') === 'S') &&
    field(before, 'voluntary_ctxt_switches') === field(after, 'voluntary_ctxt_switches');
  // One that ignores the signal on purpose may be finishing its work.
  const masks = ['SigCgt', 'SigBlk', 'SigIgn'].map((name) => field(after, name));
  return hasSlept && masks.every((mask) => mask && ((BigInt(`0x${mask}`) >> BigInt(number - 1)) & 1n) === 0n);
}

/**
 * Can be repeated, although Docker refuses a second pause or resume, with a status that differs between versions.
 *
 * Writing the cgroup's freezer would be quicker, but is not safe. Docker does not thaw what it has not paused, so its
 * stop signal would go unheard. And runc refuses to resume what is already thawed, so Docker would take it for paused
 * until it had been frozen again, under its clients.
 */
export async function setPaused(container: Docker.Container, paused: boolean): Promise<void> {
  try {
    await (paused ? container.pause() : container.unpause());
  } catch (error) {
    const state = (await unless([404], container.inspect()))?.State;
    if (state?.Running && state.Paused === paused) return;
    throw new Error(`Docker cannot ${paused ? 'pause' : 'resume'} it: ${engineMessage(error)}.`);
  }
}

/** Resolves to how the container ended. It does not use dockerode's `wait`, which hangs if Docker stops meanwhile. */
export async function waitForExit(container: Docker.Container, signal: AbortSignal): Promise<string> {
  const statusCodes = { 200: true, 404: 'no such container' };
  const path = `/containers/${container.id}/wait`;
  const dial = promisify(container.modem.dial).bind(container.modem);
  for (;;) {
    try {
      const waiting = dial({ path, method: 'POST', isStream: true, statusCodes, abortSignal: signal });
      const answer = await unless<Readable>([404], waiting);
      if (answer) await finished(addAbortSignal(signal, answer).resume());
      const found = await unless([404], container.inspect());
      const reason = found ? exitReason(found) : 'was removed from Docker';
      if (reason) return reason;
    } catch {
      // Containers can outlive a restart of Docker, so its silence is no exit. The probes notice a real one.
    }
    await sleep(ENGINE_RETRY_MS, undefined, { signal });
  }
}

/** Without a terminal, Docker frames output: a byte for the stream, three of padding, four for the length. */
export async function logsOf(container: Docker.Container, tail: number): Promise<string> {
  const framed = await unless([404], container.logs({ stdout: true, stderr: true, tail }));
  if (!Buffer.isBuffer(framed)) return '';
  const parts: Buffer[] = [];
  for (let at = 0; at + 8 <= framed.length; ) {
    const end = at + 8 + framed.readUInt32BE(at + 4);
    parts.push(framed.subarray(at + 8, end));
    at = end;
  }
  return Buffer.concat(parts).toString();
}

/** Undefined while it runs. */
export function exitReason({ State, HostConfig }: Docker.ContainerInspectInfo): string | undefined {
  if (State.OOMKilled) return 'ran out of memory';
  return State.Running ? undefined : exitedWith(State.ExitCode, Boolean(HostConfig.Memory));
}

/** Sandboxes such as gVisor and Kata keep their processes and sockets to themselves. */
export function sharesHostKernel({ HostConfig }: Docker.ContainerInspectInfo): boolean {
  return isHostKernelRuntime(HostConfig.Runtime);
}

export function isHostKernelRuntime(runtime = 'runc'): boolean {
  return /^(runc|crun|io\.containerd\.runc\.v\d)$/.test(runtime);
}
