// From a command to scale from one nginx container to two, to the second one's first 200.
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
