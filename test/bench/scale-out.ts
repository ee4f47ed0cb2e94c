// From a command to scale from one nginx container to twenty, until all nineteen new ones have answered 200.
//
// The hosts, the image, the client and the peers are those that scale.ts describes. The client tries every 10 ms, and no
// round is thrown away. One agent has a pool of twenty networks, and another the default. Each pool is full when its
// clock starts, and has been refilled before the next contender's does. The peers keep their default rate limits.
//
// Containers run until the end of their round, so each contender is timed beside some idle ones of the others. Swarm and
// Nomad take several times as long as Kubernetes, and so run only in the first three rounds.

import type { DockerHost } from '../lab/harness/lab.ts';
import { type BenchOptions, type Comparison, FASTEST_PEER } from './comparison.ts';
import { inArenaWithCluster } from './contenders/arena.ts';
import { type Contender, type Entrant, entrant, race } from './contenders/contender.ts';
import { startOrchestrator } from './contenders/edgetide-cluster.ts';
import { applyService } from './contenders/edgetide-service.ts';
import { kubernetes } from './contenders/kubernetes.ts';
import { DEFAULT_POOL, NetworkPool } from './contenders/network-pool.ts';
import { nomad } from './contenders/nomad.ts';
import { findNomad } from './contenders/nomad-cluster.ts';
import { swarm } from './contenders/swarm.ts';
import { series } from './support/alternate.ts';

const TOTAL = 20;
const ADDED = TOTAL - 1;
const ROUNDS_WITH_ALL_PEERS = 3;

export async function run({ rounds = 5 }: BenchOptions): Promise<Comparison[]> {
  findNomad();
  const names = ['large', 'usual', 'swarm', 'nomad'] as const;
  const { times, poolMemory } = await inArenaWithCluster(names, async (arena, hosts) => {
    // No whole interval passes, so the flow never overrules a command.
    const orchestrator = await startOrchestrator(arena.lab.core, { interval: 86_400, ttl: 0 });
    const edgetide = async (host: DockerHost, size?: number): Promise<{ pool: NetworkPool; contender: Contender }> => {
      const pool = await NetworkPool.ofNewAgent(arena, orchestrator, host, size);
      const options = { name: host.name, replicas: { min: 1, max: TOTAL, warm: 0 }, nginx: { hosts: [host.name] } };
      const service = await applyService(arena, orchestrator, options);
      await pool.untilFull();
      return { pool, contender: pool.around(service.contender('command', ADDED)) };
    };
    const timed = (contender: Contender): Entrant => entrant(arena.client.firstAnswer, contender);
    const [large, usual, ofSwarm, ofNomad, ofKubernetes] = await Promise.all([
      edgetide(hosts.large, TOTAL),
      edgetide(hosts.usual),
      swarm(arena, hosts.swarm, ADDED),
      nomad(arena, hosts.nomad, ADDED),
      kubernetes(arena, ADDED),
    ]);
    const quick = { large: timed(large.contender), usual: timed(usual.contender), kubernetes: timed(ofKubernetes) };
    const all = { ...quick, swarm: timed(ofSwarm), nomad: timed(ofNomad) };
    const times = await race(all, Math.min(rounds, ROUNDS_WITH_ALL_PEERS), 0);
    const later = await race(quick, rounds - ROUNDS_WITH_ALL_PEERS, 0);
    for (const name of ['large', 'usual', 'kubernetes'] as const) times[name].push(...later[name]);
    return { times, poolMemory: await large.pool.memory() };
  });

  const peers = [series('Swarm', times.swarm), series('Nomad', times.nomad), series('Kubernetes', times.kubernetes)];
  const untilAllAnswer = (poolSize: number, samples: number[]): Comparison => ({
    measure: `From one to ${TOTAL} until all answer, cold, with a pool of ${poolSize} networks`,
    unit: 'ms',
    ours: series('Edgetide', samples),
    peers,
  });
  return [
    { ...untilAllAnswer(TOTAL, times.large), target: { ratio: 0.5, to: FASTEST_PEER } },
    { ...untilAllAnswer(DEFAULT_POOL, times.usual), aheadOf: peers.map(({ name }) => name) },
    poolMemory,
  ];
}
