import { existsSync } from 'node:fs';
import { mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { outputOf } from './command.ts';
import { startDaemon } from './daemon.ts';
import type { RoutedMachine } from './network.ts';
import { pathOf } from './requirements.ts';

export interface DockerHost extends RoutedMachine {
  /** The Unix socket of its dockerd, reachable from any namespace. */
  socket: string;
  /** The path for `nsenter --mount=`, to see files as its Docker does. */
  mounts: string;
  /** Runs the Docker client against this host. Rejects on failure; gives the trimmed output. */
  docker(...args: string[]): Promise<string>;
  /** Gives what `docker ps --quiet` does with these flags, less the holders of agents' networks. */
  containers(...flags: string[]): Promise<string>;
}

export interface DockerOptions {
  registry: string;
  cgroup: string;
}

// Docker and containerd write to these two paths whatever their settings say, so each host gets its own.
const WITH_PRIVATE_PATHS = 'mount -t tmpfs tmpfs /run && mount --bind "$0" /etc/docker && exec "$@"';

export async function startDockerHost(machine: RoutedMachine, options: DockerOptions): Promise<DockerHost> {
  const socket = join(machine.dir, 'docker.sock');
  const etc = join(machine.dir, 'etc');
  const containerdSocket = join(machine.dir, 'containerd.sock');
  const docker = (...args: string[]): Promise<string> =>
    outputOf('docker', ['--config', join(machine.dir, 'cli'), '--host', `unix://${socket}`, ...args]);

  const containers = async (...flags: string[]): Promise<string> => {
    const listed = await docker('ps', ...flags, '--format={{if not (.Label "io.edgetide.holder")}}{{.ID}}{{end}}');
    return listed.split('\n').filter(Boolean).join('\n');
  };

  await mkdir(etc);
  await writeFile(join(etc, 'containerd.toml'), containerdConfig(machine, containerdSocket));
  await writeFile(join(etc, 'daemon.json'), dockerdConfig(machine, socket, containerdSocket, options));

  const containerd = await startDaemon(machine, {
    name: 'containerd',
    command: [
      ...['unshare', '--mount', '--propagation=private', 'sh', '-c', WITH_PRIVATE_PATHS, etc],
      ...['containerd', '--config', join(etc, 'containerd.toml')],
    ],
    isReady: () => existsSync(containerdSocket),
  });
  await startDaemon(machine, {
    name: 'dockerd',
    // In containerd's mount namespace, which has to see the file systems that dockerd mounts.
    command: ['nsenter', `--mount=/proc/${containerd.pid}/ns/mnt`, 'dockerd'],
    isReady: () => docker('version').then(Boolean, () => false),
  });

  // Docker drops forwarded packets that were not sent to a published port.
  await machine.output('iptables', ['--wait', '-I', 'DOCKER-USER', '-d', machine.subnet, '-j', 'ACCEPT']);
  return { ...machine, socket, docker, containers, mounts: `/proc/${containerd.pid}/ns/mnt` };
}

function containerdConfig({ dir }: RoutedMachine, socket: string): string {
  return `version = 2
root = ${JSON.stringify(join(dir, 'containerd'))}
# The first is for Kubernetes; the second would create /opt/containerd.
disabled_plugins = ["io.containerd.grpc.v1.cri", "io.containerd.internal.v1.opt"]
grpc.address = ${JSON.stringify(socket)}
`;
}

function dockerdConfig(machine: RoutedMachine, socket: string, containerd: string, options: DockerOptions): string {
  return JSON.stringify({
    hosts: [`unix://${socket}`],
    containerd,
    'data-root': join(machine.dir, 'docker'),
    'cgroup-parent': `${options.cgroup}/${machine.name}`,
    'exec-opts': ['native.cgroupdriver=cgroupfs'],
    bip: '172.17.0.1/24',
    'insecure-registries': [options.registry],
    runtimes: { alternate: { path: pathOf('runc') } },
  });
}
