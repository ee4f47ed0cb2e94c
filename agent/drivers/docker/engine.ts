import { addAbortSignal, type Readable } from 'node:stream';
import { finished } from 'node:stream/promises';
import Docker from 'dockerode';
import { codeOf, EdgetideError, messageOf } from '../../../lib/model/errors.ts';
import type { ImageSource } from '../../../lib/model/instance.ts';
import { linesOf } from '../../../lib/support/lines.ts';
import type { PullOptions } from '../driver.ts';
import { exitedWith } from '../shared.ts';
import { checkSpareDisk } from './images.ts';

export const AGENT_LABEL = 'io.edgetide.agent';
export const INSTANCE_LABEL = 'io.edgetide.instance';
export const SERVICE_LABEL = 'io.edgetide.service';

const ANSWER_LIMIT_MS = 10_000;
const PULL_STALL_SECONDS = 120;

export interface Engine {
  docker: Docker;
  version: string;
  majorVersion: number;
  architecture: string;
}

export async function connectToEngine(socketPath: string): Promise<Engine> {
  // Without the empty host and protocol, dockerode would follow DOCKER_HOST to another machine.
  const options: Docker.DockerOptions = { socketPath, host: '', protocol: 'http' };
  try {
    const { Version, Arch } = await new Docker({ ...options, timeout: ANSWER_LIMIT_MS }).version();
    return { docker: new Docker(options), version: Version, majorVersion: parseInt(Version, 10), architecture: Arch };
  } catch (error) {
    if (codeOf(error) === 'EACCES') {
      const remedy = 'Run the agent as root, or as a member of the docker group.';
      throw new EdgetideError('unavailable', `This user may not open Docker’s socket ${socketPath}.`, remedy);
    }
    const problem =
      codeOf(error) === 'ENOENT'
        ? `There is no Docker socket at ${socketPath}.`
        : `Docker does not answer at ${socketPath}: ${messageOf(error)}.`;
    const remedy = 'Start Docker, name its socket with --docker-socket, or run processes with --runtime process.';
    throw new EdgetideError('unavailable', problem, remedy);
  }
}

/** Resolves to undefined if Docker answers with one of these HTTP statuses; 404 is "no such thing". */
export async function unless<Result>(statuses: number[], request: Promise<Result>): Promise<Result | undefined> {
  try {
    return await request;
  } catch (error) {
    if (statuses.includes((error as { statusCode?: number }).statusCode ?? 0)) return undefined;
    throw error;
  }
}

/** Docker's own words for a failure, without dockerode's "(HTTP code 500) server error -". */
export function engineMessage(error: unknown): string {
  return messageOf(error)
    .replace(/^\(HTTP code \d+\) [^-]*- /, '')
    .trim();
}

/** Docker refuses to do either twice, with a status that differs between its versions. */
export async function setPaused(container: Docker.Container, paused: boolean): Promise<void> {
  try {
    await (paused ? container.pause() : container.unpause());
  } catch (error) {
    const state = (await unless([404], container.inspect()))?.State;
    if (state?.Running && state.Paused === paused) return;
    throw new Error(`Docker cannot ${paused ? 'pause' : 'resume'} it: ${engineMessage(error)}.`);
  }
}

/** Rejects if Docker stops meanwhile. dockerode's own `wait` never settles once its answer has been cut short. */
export async function waitForExit(docker: Docker, container: string, abortSignal: AbortSignal): Promise<void> {
  const statusCodes = { 200: true, 404: 'no such container' };
  const call = { path: `/containers/${container}/wait`, method: 'POST', isStream: true, statusCodes, abortSignal };
  const answer = await new Promise<Readable>((resolve, reject) =>
    docker.modem.dial(call, (error, stream) => (error ? reject(error) : resolve(stream as Readable))),
  );
  await finished(addAbortSignal(abortSignal, answer).resume());
}

type LayerProgress = Record<'current' | 'total', number>;

interface PullEntry {
  error?: string;
  id?: string;
  status?: string;
  progressDetail?: LayerProgress;
}

export async function pullIfMissing(
  docker: Docker,
  image: string,
  cancel: AbortSignal,
  { access, ahead, onDownload, onProgress }: PullOptions = {},
): Promise<ImageSource> {
  const isPresent = async (): Promise<boolean> => (await unless([404], docker.getImage(image).inspect())) !== undefined;
  if (await isPresent()) return 'local';
  if (ahead) await checkSpareDisk(docker);
  const authconfig = access?.username ? { username: access.username, password: access.password } : undefined;
  const stalled = new AbortController();
  const stallTimer = setTimeout(() => stalled.abort(), PULL_STALL_SECONDS * 1000);
  const signal = AbortSignal.any([cancel, stalled.signal]);
  try {
    const progress = addAbortSignal(
      signal,
      (await docker.pull(image, { abortSignal: signal, authconfig })) as Readable,
    );
    let announced: Promise<void> | undefined;
    const layers = new Map<string, LayerProgress>();
    // A pull that fails after it began still has status 200; the failure is an entry in the stream.
    for await (const line of linesOf(progress)) {
      const { error, id = '', status, progressDetail } = JSON.parse(line || '{}') as PullEntry;
      if (error) throw new Error(error);
      stallTimer.refresh();
      // Not sooner, so that a name which the registry does not know interrupts no other pull.
      announced ??= onDownload?.();
      await announced;
      if (status !== 'Downloading' || !progressDetail?.total) continue;
      layers.set(id, progressDetail);
      const sum = (part: 'current' | 'total'): number =>
        [...layers.values()].reduce((all, layer) => all + layer[part], 0);
      onProgress?.({ done: sum('current'), total: sum('total') });
    }
    if (!(await isPresent())) throw new Error('the download ended early');
    return 'pulled';
  } catch (error) {
    const remedy = 'Check the image’s name, and that this host can reach its registry.';
    const cause = stalled.signal.aborted ? `no progress for ${PULL_STALL_SECONDS} s` : engineMessage(error);
    throw new EdgetideError('unavailable', `Cannot pull ${image}: ${cause}.`, remedy);
  } finally {
    clearTimeout(stallTimer);
  }
}

/** Without a terminal, Docker frames output: a byte for the stream, three of padding, four for the length. */
export function unframeLogs(framed: Buffer): string {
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
  return /^(runc|crun|io\.containerd\.runc\.v\d)$/.test(HostConfig.Runtime ?? 'runc');
}
