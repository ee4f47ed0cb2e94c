import { join } from 'node:path';
import { outputOf } from '../../lab/harness/command.ts';
import type { DockerHost } from '../../lab/harness/lab.ts';
import type { Call } from '../client/call.ts';
import type { Arena } from './arena.ts';
import type { Contender } from './contender.ts';
import { networkFlags, nextAddresses, PEER_NETWORK, untilContainers } from './peer-network.ts';

interface SwarmService {
  Version: { Index: number };
  Spec: object;
}

/** A swarm of one node, so that no task crosses a network. It adds `count` tasks to one. */
export async function swarm({ lab, client }: Arena, host: DockerHost, count = 1): Promise<Contender> {
  // Edgetide's stores do not wait for the disk, so Raft's log need not either.
  const inMemory = ['mount', '--mkdir', '-t', 'tmpfs', 'tmpfs', join(host.dir, 'docker/swarm')];
  await outputOf('nsenter', [`--mount=${host.mounts}`, ...inMemory]);
  await host.docker('swarm', 'init', `--advertise-addr=${host.address}`, '--task-history-limit=0');
  await host.docker('network', 'create', '--config-only', ...(await networkFlags(host)), 'settings');
  await host.docker('network', 'create', '--scope=swarm', '--driver=bridge', '--config-from=settings', PEER_NETWORK);
  await host.docker('pull', lab.nginxImage);
  // Given an ID, Swarm does not ask the registry before each start.
  const image = await host.docker('image', 'inspect', '--format={{.Id}}', lab.nginxImage);
  const flags = ['--detach', '--no-resolve-image', '--endpoint-mode=dnsrr', `--network=${PEER_NETWORK}`];
  await host.docker('service', 'create', '--name=web', ...flags, image);
  await untilContainers(host, 1);

  async function scaleTo(replicas: number): Promise<Call> {
    const service = { socket: host.socket, url: 'http://docker/services/web' };
    const { Version, Spec } = (await client.call(service)) as SwarmService;
    const body = { ...Spec, Mode: { Replicated: { Replicas: replicas } } };
    return { ...service, url: `${service.url}/update?version=${Version.Index}`, method: 'POST', body };
  }
  return {
    prepare: async () => ({
      command: await scaleTo(1 + count),
      place: { addresses: await nextAddresses(host, count) },
      count,
    }),
    async undo() {
      await client.call(await scaleTo(1));
      await untilContainers(host, 1);
    },
  };
}
