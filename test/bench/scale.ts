// From a command to scale from one nginx container to two, to the second one's first 200.
//
// Each contender has a Docker daemon of its own, with a 12 MB nginx image already on it. Kubernetes has the same
// image in a containerd of its own. The agent and Kubernetes's API server are reached over TLS. All run in network
// namespaces with no route out. The client sends a token to Kubernetes, and to Edgetide as `edgetide scale` does.
//
// One long-lived client gives the command, and then tries every 2 ms until the new container answers 200. Each sample
// waits for a quiet machine, and the first round is thrown away. Every contender's daemons run throughout, so each is
// timed beside the idle work of the others. No peer's autoscaler takes part, so the time to notice demand is not
// counted. Docker's own time varies by more than Edgetide adds to it, so the cold ratios move between runs, and further
// on a busy machine.
//
// Edgetide's cold start begins with a full pool of networks, of the default size, which is refilled off the clock. An
// agent that keeps no pool gives the figure for an empty one.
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

import type { BenchOptions, Comparison } from './comparison.ts';
import { inArenaWithCluster } from './contenders/arena.ts';
import { BARE_DOCKER, bareDocker } from './contenders/bare-docker.ts';
import { type Contender, type Entrant, entrant, race } from './contenders/contender.ts';
import { startOrchestrator } from './contenders/edgetide-cluster.ts';
import { applyService } from './contenders/edgetide-service.ts';
import { kubernetes } from './contenders/kubernetes.ts';
import { NetworkPool } from './contenders/network-pool.ts';
import { nomad } from './contenders/nomad.ts';
import { findNomad } from './contenders/nomad-cluster.ts';
import { swarm } from './contenders/swarm.ts';
import { series } from './support/alternate.ts';

const KUBERNETES = 'Kubernetes';

export async function run({ rounds = 15 }: BenchOptions): Promise<Comparison[]> {
  findNomad();
  const names = ['pooled', 'empty', 'bare', 'swarm', 'nomad'] as const;
  const { times, poolMemory } = await inArenaWithCluster(names, async (arena, hosts) => {
    // No whole interval passes, so the flow never overrules a command.
    const orchestrator = await startOrchestrator(arena.lab.core, { interval: 86_400, ttl: 0 });
    const [pool] = await Promise.all([
      NetworkPool.ofNewAgent(arena, orchestrator, hosts.pooled),
      NetworkPool.ofNewAgent(arena, orchestrator, hosts.empty, 0),
    ]);
    const edgetide = async (name: string, host: string, warm: number): Promise<Contender> => {
      const options = { name, replicas: { min: 1, max: 10, warm }, nginx: { hosts: [host] } };
      return (await applyService(arena, orchestrator, options)).contender('command');
    };
    const timed = (contender: Contender): Entrant => entrant(arena.client.firstAnswer, contender);
    const [warm, cold, empty, bare, ofSwarm, ofNomad, ofKubernetes] = await Promise.all([
      edgetide('warm', hosts.pooled.name, 1),
      edgetide('cold', hosts.pooled.name, 0),
      edgetide('empty', hosts.empty.name, 0),
      bareDocker(arena, hosts.bare),
      swarm(arena, hosts.swarm),
      nomad(arena, hosts.nomad),
      kubernetes(arena),
    ]);
    const entrants = {
      warm: timed(pool.around(warm)),
      cold: timed(pool.around(cold)),
      empty: timed(empty),
      bare: timed(bare),
      swarm: timed(ofSwarm),
      nomad: timed(ofNomad),
      kubernetes: timed(ofKubernetes),
    };
    return { times: await race(entrants, rounds), poolMemory: await pool.memory() };
  });

  const peers = [
    series(BARE_DOCKER, times.bare),
    series('Swarm', times.swarm),
    series('Nomad', times.nomad),
    series(KUBERNETES, times.kubernetes),
  ];
  const toFirst200 = (how: string, samples: number[], target: Comparison['target']): Comparison => ({
    measure: `Scale command to first 200, ${how}`,
    unit: 'ms',
    ours: series('Edgetide', samples),
    peers,
    target,
  });
  return [
    toFirst200('warm (the peers start cold)', times.warm, { ratio: 0.05, to: KUBERNETES }),
    toFirst200('cold', times.cold, { ratio: 0.5, to: KUBERNETES }),
    toFirst200('cold, with an empty pool of networks', times.empty, { ratio: 1.15, to: BARE_DOCKER }),
    poolMemory,
  ];
}
