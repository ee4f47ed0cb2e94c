// From the first lookup of a service at zero, with one warm nginx container, to its first 200.
//
// The peer is a cold start by bare dockerode. The hosts, the image and the client are those that scale.ts describes.

import type { BenchOptions, Comparison } from './comparison.ts';
import { inArena } from './contenders/arena.ts';
import { BARE_DOCKER, bareDocker } from './contenders/bare-docker.ts';
import { samplerOf } from './contenders/contender.ts';
import { addAgent, startOrchestrator } from './contenders/edgetide-cluster.ts';
import { applyService } from './contenders/edgetide-service.ts';
import { alternate, series } from './support/alternate.ts';

export async function run({ rounds = 15 }: BenchOptions): Promise<Comparison[]> {
  const times = await inArena(['edgetide', 'bare'], async (arena, hosts) => {
    const orchestrator = await startOrchestrator(arena.lab.core, { interval: 3600 });
    await addAgent(orchestrator, hosts.edgetide);
    const service = await applyService(arena, orchestrator, { name: 'web', replicas: { min: 0, max: 10, warm: 1 } });
    const samplers = {
      woken: await samplerOf(arena, service.contender('lookup')),
      bare: await samplerOf(arena, await bareDocker(arena, hosts.bare)),
    };
    return alternate(samplers, rounds);
  });
  return [
    {
      measure: 'Lookup at zero to first 200, warm (the peer starts cold)',
      unit: 'ms',
      ours: series('Edgetide', times.woken),
      peers: [series(BARE_DOCKER, times.bare)],
      target: { ratio: 0.2, to: BARE_DOCKER },
    },
  ];
}
