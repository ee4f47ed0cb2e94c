import Docker from 'dockerode';
import { codeOf, EdgetideError, messageOf } from '../../../lib/model/errors.ts';

const ANSWER_LIMIT_MS = 10_000;

export interface Engine {
  docker: Docker;
  version: string;
  architecture: string;
}

export async function connectToEngine(socketPath: string): Promise<Engine> {
  // Without the empty host and protocol, dockerode would follow DOCKER_HOST to another machine.
  const options: Docker.DockerOptions = { socketPath, host: '', protocol: 'http' };
  try {
    const { Version, Arch } = await new Docker({ ...options, timeout: ANSWER_LIMIT_MS }).version();
    return { docker: new Docker(options), version: Version, architecture: Arch };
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

/** Returns Docker's own message, without dockerode's "(HTTP code 500) server error -". */
export function engineMessage(error: unknown): string {
  return messageOf(error)
    .replace(/^\(HTTP code \d+\) [^-]*- /, '')
    .trim();
}

export async function dataRoot(docker: Docker): Promise<string> {
  return ((await docker.info()) as { DockerRootDir: string }).DockerRootDir;
}
