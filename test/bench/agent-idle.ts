// The memory and CPU of an idle agent with the Docker driver, beside a Nomad client and a Node.js that does nothing.
//
// All four run side by side in one network namespace. The agents and the Nomad client have only the Docker driver, on
// the same Docker, and have joined their servers. The agents are routed and have never run an instance. After 30 s,
// resident memory is read each second for 60 s, and CPU time is summed over all threads. Docker, HAProxy and the
// tunnel's sshd are not counted. Each agent has its default pool of networks, and the first one's is counted separately.

import type { ChildProcess } from 'node:child_process';
import { setTimeout as sleep } from 'node:timers/promises';
import { packagePath } from '../../lib/support/paths.ts';
import type { BenchOptions, Comparison, Series } from './comparison.ts';
import { inArena } from './contenders/arena.ts';
import { addAgent, BIN, startOrchestrator } from './contenders/edgetide-cluster.ts';
import { DEFAULT_POOL, NetworkPool } from './contenders/network-pool.ts';
import { findNomad, startNomad } from './contenders/nomad-cluster.ts';
import { series } from './support/alternate.ts';
import { cpuSecondsOf, megabytesOf } from './support/process-usage.ts';

const SETTLE_MS = 30_000;
const WATCH_SECONDS = 60;
const NOMAD = 'a Nomad client';

interface Subject {
  name: string;
  minutes: { megabytes: number; percent: number }[];
}

async function watchAMinute({ pid }: ChildProcess): Promise<Subject['minutes'][number]> {
  const cpuBefore = cpuSecondsOf(pid);
  let megabytes = 0;
  for (let second = 0; second < WATCH_SECONDS; second++) {
    await sleep(1000);
    megabytes = Math.max(megabytes, megabytesOf(pid, 'VmRSS'));
  }
  return { megabytes, percent: ((cpuSecondsOf(pid) - cpuBefore) * 100) / WATCH_SECONDS };
}

export async function run({ rounds = 1 }: BenchOptions): Promise<Comparison[]> {
  findNomad();
  const watch = async (name: string, child: ChildProcess): Promise<Subject> => {
    const minutes: Subject['minutes'] = [];
    while (minutes.length < rounds) minutes.push(await watchAMinute(child));
    return { name, minutes };
  };
  const [poolMemory, installed, command, ...peers] = await inArena(['host'], async (arena, { host }) => {
    const orchestrator = await startOrchestrator(host, { interval: 30 });
    const startAgent = (program: string, number: number): Promise<ChildProcess> =>
      addAgent(orchestrator, host, {
        program,
        address: '127.0.0.1',
        port: 7100 + number,
        subnet: `10.79.${number}.0/24`,
      });
    const nomad = await startNomad(host, host);
    const bundle = await startAgent(packagePath('dist/agent.mjs'), 1);
    const memory = await new NetworkPool(arena, host, DEFAULT_POOL).memory();
    const whole = await startAgent(BIN, 2);
    const bare = host.spawn(process.execPath, ['-e', 'setInterval(() => {}, 1000)']);
    await sleep(SETTLE_MS);
    return Promise.all([
      memory,
      watch('the installed agent', bundle),
      watch('edgetide agent', whole),
      watch(NOMAD, nomad),
      watch('Node.js doing nothing', bare),
    ]);
  });

  const ofAgents = [installed, command].flatMap((ours): Comparison[] => {
    const figures = (field: 'megabytes' | 'percent'): Pick<Comparison, 'ours' | 'peers'> => {
      const of = ({ name, minutes }: Subject): Series =>
        series(
          name,
          minutes.map((minute) => minute[field]),
        );
      return { ours: of(ours), peers: peers.map(of) };
    };
    return [
      {
        measure: `Most memory in an idle minute, ${ours.name}`,
        unit: 'MB',
        ...figures('megabytes'),
        atMost: 90,
        aheadOf: [NOMAD],
      },
      { measure: `CPU in an idle minute, ${ours.name}`, unit: '% of a core', ...figures('percent'), atMost: 1 },
    ];
  });
  return [...ofAgents, poolMemory];
}
