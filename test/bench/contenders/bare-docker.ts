import type { DockerHost } from '../../lab/harness/lab.ts';
import { notePackageVersion } from '../support/versions.ts';
import type { Arena } from './arena.ts';
import type { Contender } from './contender.ts';
import { networkFlags, nextAddresses, PEER_NETWORK } from './peer-network.ts';

export const BARE_DOCKER = 'bare dockerode';

/** The floor for a cold start: the client itself creates and starts the container. */
export async function bareDocker({ lab }: Arena, host: DockerHost): Promise<Contender> {
  notePackageVersion('dockerode');
  await host.docker('network', 'create', ...(await networkFlags(host)), PEER_NETWORK);
  // As with the others, one container is already serving, so the bridge is up.
  await host.docker('run', '--detach', `--network=${PEER_NETWORK}`, lab.nginxImage);
  const container = { name: 'timed', Image: lab.nginxImage, HostConfig: { NetworkMode: PEER_NETWORK } };
  return {
    prepare: async () => ({
      command: { dockerSocket: host.socket, container },
      place: { addresses: await nextAddresses(host, 1) },
    }),
    undo: async () => void (await host.docker('rm', '--force', container.name)),
  };
}
