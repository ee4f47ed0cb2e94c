import { allFinished } from './command.ts';
import { type DockerHost, startDockerHost } from './docker-host.ts';
import type { Machine } from './machine.ts';
import { buildNetwork, type Network } from './network.ts';
import { publishNginxImage } from './nginx-image.ts';
import { startRegistry } from './registry.ts';
import { requirePrograms } from './requirements.ts';
import { type Sandbox, startSandbox } from './sandbox.ts';

export type { DockerHost } from './docker-host.ts';
export type { Machine } from './machine.ts';
export { startUnbound } from './unbound.ts';

const PROGRAMS = [
  ...(['docker', 'dockerd', 'containerd', 'runc', 'iptables', 'mount'] as const),
  ...(['docker-registry', 'ss', 'nginx', 'busybox', 'ldd', 'tar'] as const),
];

export interface Lab {
  /** Holds the registry; the place for an orchestrator. */
  core: Machine;
  client: Machine;
  hosts: DockerHost[];
  /** host:port, plain HTTP. */
  registry: string;
  /** In the registry, and on no host at first. Serves /, /healthz, /big (5 MB) and /slow (the same, over 20 s). */
  nginxImage: string;
  /** Scratch space, removed with the lab. */
  dir: string;
  /** Kills everything in the lab and removes it. The same happens by itself when this process ends. */
  close(): Promise<void>;
}

/** Real Docker hosts, a registry and a client, in network namespaces with no route out. Needs root. */
export async function startLab({ hosts: hostCount = 3 }: { hosts?: number } = {}): Promise<Lab> {
  requirePrograms(...PROGRAMS);
  const sandbox = await startSandbox();
  try {
    return await equipLab(sandbox, await buildNetwork(sandbox, hostCount));
  } catch (error) {
    await sandbox.close();
    throw error;
  }
}

/** Starts the registry on the network's core, and Docker on each of its hosts. */
export async function equipLab(sandbox: Sandbox, { core, client, hosts: machines }: Network): Promise<Lab> {
  requirePrograms(...PROGRAMS);
  const registry = await startRegistry(core);
  const options = { registry, cgroup: sandbox.cgroup };
  const hosts = await allFinished(machines.map((machine) => startDockerHost(machine, options)));
  if (!hosts[0]) throw new Error('A lab needs at least one host. For bare namespaces, use startSandbox.');
  const nginxImage = await publishNginxImage(hosts[0], registry);
  return { core, client, hosts, registry, nginxImage, dir: sandbox.dir, close: sandbox.close };
}
