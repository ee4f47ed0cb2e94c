// From a command to scale from one nginx container to two, to the second one's first 200.
//
// Each contender has a Docker daemon of its own, with a 12 MB nginx image already on it. Kubernetes has the same
// image in a containerd of its own. The agent and Kubernetes's API server are reached over TLS. All run in network
// namespaces with no route out.
//
// One long-lived client gives the command, and then tries every 2 ms until the new container answers 200. A second or
// two of rest comes before each sample, and each contender's first start is thrown away. Every contender's daemons
// run throughout, so each is timed beside the idle work of the others. No peer's autoscaler takes part, so the time
// to notice demand is not counted. Docker's own time varies by more than Edgetide adds to it, so the cold ratios move
// between runs, and further on a busy machine.
//
// The client must find Edgetide's container through DNS, which names it only after a probe. The peers are spared all
// that can be spared:
// - All peers: the client knows the address beforehand. The network is a routed bridge, with no published port and no
//   health check. ARP retries after 10 ms, not 1 s.
// - Bare dockerode: the client itself creates and starts the container.
// - Swarm is told by a service update. It has one node, its image is named by ID, and Raft's log is in memory.
// - Nomad is told by its job scale route. It has no deployments or log collection, and its state is in memory. Its
//   update check, Consul, Vault and cloud fingerprinters are off, and it sees no cgroups.
// - Kubernetes is told by a Deployment's `scale` subresource. It has one node, the CNI bridge plugin and
//   `imagePullPolicy: IfNotPresent`. It has no Service, kube-proxy, cluster DNS or token volume, and only nine
//   controllers. etcd has one member, with its log in memory. The clock does not wait for the Pod to be reported
//   ready.
//
// `nomad` must be on the PATH, or its path in NOMAD. Kubernetes must be on the PATH, or its folder in KUBE_BIN.

import { type BenchOptions, type Comparison, FASTEST_PEER } from './comparison.ts';
import { inArenaWithCluster } from './contenders/arena.ts';
import { BARE_DOCKER, bareDocker } from './contenders/bare-docker.ts';
import { type Contender, samplerOf } from './contenders/contender.ts';
import { addAgent, startOrchestrator } from './contenders/edgetide-cluster.ts';
import { applyService } from './contenders/edgetide-service.ts';
import { kubernetes } from './contenders/kubernetes.ts';
import { nomad } from './contenders/nomad.ts';
import { findNomad } from './contenders/nomad-cluster.ts';
import { swarm } from './contenders/swarm.ts';
import { alternate, series } from './support/alternate.ts';

export async function run({ rounds = 15 }: BenchOptions): Promise<Comparison[]> {
  findNomad();
  const times = await inArenaWithCluster(['edgetide', 'bare', 'swarm', 'nomad'], async (arena, hosts) => {
    // No whole interval passes, so the flow never overrules a command.
    const orchestrator = await startOrchestrator(arena.lab.core, { interval: 3600 });
    await addAgent(orchestrator, hosts.edgetide);
    const edgetide = async (name: string, warm: number): Promise<Contender> =>
      (await applyService(arena, orchestrator, { name, replicas: { min: 1, max: 10, warm } })).contender('command');
    const samplers = {
      warm: await samplerOf(arena, await edgetide('warm', 1)),
      cold: await samplerOf(arena, await edgetide('cold', 0)),
      bare: await samplerOf(arena, await bareDocker(arena, hosts.bare)),
      swarm: await samplerOf(arena, await swarm(arena, hosts.swarm)),
      nomad: await samplerOf(arena, await nomad(arena, hosts.nomad)),
      kubernetes: await samplerOf(arena, await kubernetes(arena)),
    };
    return alternate(samplers, rounds);
  });

  const schedulers = [
    series('Swarm', times.swarm),
    series('Nomad', times.nomad),
    series('Kubernetes', times.kubernetes),
  ];
  return [
    {
      measure: 'Scale command to first 200, warm (the peers have no pool)',
      unit: 'ms',
      ours: series('Edgetide', times.warm),
      peers: schedulers,
      target: { ratio: 0.1, to: FASTEST_PEER },
    },
    {
      measure: 'Scale command to first 200, cold',
      unit: 'ms',
      ours: series('Edgetide', times.cold),
      peers: [series(BARE_DOCKER, times.bare), ...schedulers],
      target: { ratio: 1.15, to: BARE_DOCKER },
      aheadOf: schedulers.map(({ name }) => name),
    },
  ];
}
