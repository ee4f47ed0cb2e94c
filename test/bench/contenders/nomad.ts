import type { DockerHost } from '../../lab/harness/lab.ts';
import type { Call } from '../client/call.ts';
import type { Arena } from './arena.ts';
import type { Contender } from './contender.ts';
import { NOMAD_URL, startNomad } from './nomad-cluster.ts';
import { networkFlags, nextAddresses, PEER_NETWORK, untilContainers } from './peer-network.ts';

function jobOf(image: string): object {
  const task = {
    Name: 'nginx',
    Driver: 'docker',
    Config: { image, network_mode: PEER_NETWORK },
    // Twenty of the default size would not fit a small machine.
    Resources: { CPU: 20, MemoryMB: 64 },
    // Collecting logs would start two more processes for each task.
    LogConfig: { Disabled: true },
  };
  // With no deployments, scaling waits for no health check.
  return {
    ID: 'web',
    Type: 'service',
    TaskGroups: [{ Name: 'web', Count: 1, Update: { MaxParallel: 0 }, Tasks: [task] }],
  };
}

function scaleTo(count: number): Call {
  return { url: `${NOMAD_URL}/v1/job/web/scale`, method: 'POST', body: { Count: count, Target: { Group: 'web' } } };
}

/** It adds `count` allocations to one. */
export async function nomad({ lab, client }: Arena, host: DockerHost, count = 1): Promise<Contender> {
  await host.docker('network', 'create', ...(await networkFlags(host)), PEER_NETWORK);
  await host.docker('pull', lab.nginxImage);
  await startNomad(lab.core, host);
  await client.call({ url: `${NOMAD_URL}/v1/jobs`, method: 'POST', body: { Job: jobOf(lab.nginxImage) } });
  await untilContainers(host, 1);
  return {
    prepare: async () => ({
      command: scaleTo(1 + count),
      place: { addresses: await nextAddresses(host, count) },
      count,
    }),
    async undo() {
      await client.call(scaleTo(1));
      await untilContainers(host, 1);
    },
  };
}
