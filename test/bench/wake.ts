// How a service at zero wakes. The hosts, the image and the client are those that scale.ts describes.
//
// - On a routed host, with one warm nginx container: from the first lookup to the first 200.
// - On a forwarded host, with one warm container: one request from a client that has kept the host's address, and makes
//   no lookup.
// - On a forwarded host, with no container, and an nginx that takes 3 s to boot: 200 clients arrive evenly over 2 s.
//   Every other one has kept the address, as the first has, and the rest look the name up. None tries twice.
//
// Each forwarded host has run its service before. The peer is a cold start by bare dockerode.

import type { DockerHost } from '../lab/harness/lab.ts';
import { requirePrograms } from '../lab/harness/requirements.ts';
import type { Crowd, CrowdResult } from './client/crowd.ts';
import type { BenchOptions, Comparison } from './comparison.ts';
import { type Arena, inArena } from './contenders/arena.ts';
import { BARE_DOCKER, bareDocker } from './contenders/bare-docker.ts';
import { type Contender, entrant, race } from './contenders/contender.ts';
import { addAgent, type Orchestrator, startOrchestrator } from './contenders/edgetide-cluster.ts';
import { applyService } from './contenders/edgetide-service.ts';
import { DEFAULT_POOL, NetworkPool } from './contenders/network-pool.ts';
import { series } from './support/alternate.ts';

const BOOT_SECONDS = 3;
const CROWD = { clients: 200, overMs: 2000 };
const ONE_CLIENT = { clients: 1, overMs: 0 };

async function onRoutedHost(arena: Arena, orchestrator: Orchestrator, host: DockerHost): Promise<Contender> {
  const pool = await NetworkPool.ofNewAgent(arena, orchestrator, host);
  const options = { name: host.name, replicas: { min: 0, max: 10, warm: 1 }, nginx: { hosts: [host.name] } };
  return pool.around((await applyService(arena, orchestrator, options)).contender('lookup'));
}

async function onForwardedHost(
  arena: Arena,
  orchestrator: Orchestrator,
  host: DockerHost,
  { warm, command, ...clients }: Pick<Crowd, 'clients' | 'overMs'> & { warm: number; command?: string[] },
): Promise<Contender<Crowd>> {
  // The client has no route to this subnet.
  await addAgent(orchestrator, host, {
    name: host.name,
    subnet: '172.30.0.0/24',
    flags: ['--advertise', host.address],
  });
  const options = { name: host.name, replicas: { min: 0, max: 10, warm }, nginx: { hosts: [host.name], command } };
  const { name, nameServer, adding } = await applyService(arena, orchestrator, options);
  const one = adding(1);
  await arena.client.call((await one.prepare()).command);
  await one.finish?.();
  await one.undo();
  const prepare = async (): Promise<Crowd> => ({ name, nameServer, cached: host.address, ...clients });
  return new NetworkPool(arena, host, DEFAULT_POOL).around({ ...one, prepare });
}

function firstMsOf({ firstMs }: CrowdResult): number {
  if (firstMs === undefined) throw new Error('No client of the sleeping service was answered.');
  return firstMs;
}

export async function run({ rounds = 15 }: BenchOptions): Promise<Comparison[]> {
  requirePrograms('haproxy');
  const samples = await inArena(['routed', 'warm', 'slow', 'bare'], async (arena, hosts) => {
    const orchestrator = await startOrchestrator(arena.lab.core, { interval: 86_400, ttl: 0 });
    const command = ['sh', '-c', `sleep ${BOOT_SECONDS}; exec nginx`];
    const [routed, warm, slow, bare] = await Promise.all([
      onRoutedHost(arena, orchestrator, hosts.routed),
      onForwardedHost(arena, orchestrator, hosts.warm, { warm: 1, ...ONE_CLIENT }),
      onForwardedHost(arena, orchestrator, hosts.slow, { warm: 0, command, ...CROWD }),
      bareDocker(arena, hosts.bare),
    ]);
    const { firstAnswer, crowd } = arena.client;
    const entrants = {
      lookup: entrant(firstAnswer, routed),
      cached: entrant((job: Crowd) => crowd(job).then(firstMsOf), warm),
      crowd: entrant(crowd, slow),
      bare: entrant(firstAnswer, bare),
    };
    return race(entrants, rounds);
  });

  const peers = [series(BARE_DOCKER, samples.bare)];
  const failed = samples.crowd.reduce((sum, round) => sum + round.failed, 0);
  return [
    {
      measure: 'Lookup at zero to first 200, warm (the peer starts cold)',
      unit: 'ms',
      ours: series('Edgetide', samples.lookup),
      peers,
      target: { ratio: 0.2, to: BARE_DOCKER },
    },
    {
      measure: 'Request to a cached address at zero to its 200, warm (the peer starts cold)',
      unit: 'ms',
      ours: series('Edgetide', samples.cached),
      peers,
      atMost: 20,
    },
    {
      // The sum is one sample, since a median would hide a bad round.
      measure: `Failures among ${rounds} times ${CROWD.clients} clients, from zero with a ${BOOT_SECONDS} s boot`,
      unit: 'clients',
      ours: series('Edgetide', [failed]),
      peers: [],
      atMost: 0,
    },
    {
      measure: `First client's arrival to first 200, from zero with a ${BOOT_SECONDS} s boot`,
      unit: 'ms',
      ours: series('Edgetide', samples.crowd.map(firstMsOf)),
      peers: [],
    },
  ];
}
