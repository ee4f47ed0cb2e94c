import { type ChildProcessWithoutNullStreams, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Client } from '../../client/client.ts';
import { intervalEnd } from '../../model/interval.ts';
import { parseService } from '../../model/service.ts';
import { linesOf } from '../../support/lines.ts';
import { packagePath } from '../../support/paths.ts';
import { SimulatedAgent } from './simulated-agent.ts';

export interface Size {
  services: number;
  hosts: number;
}

export interface Round {
  /** From the end of the interval until every service is decided and every command has reached its agent. */
  ms: number;
  residentBytes: number;
}

const INTERVAL = 5;
// Connections a second, in each interval of a cycle that every service is at its own point of.
const CYCLE = [...new Array<number>(10).fill(15), ...new Array<number>(10).fill(21)];
const INSTANCES_EACH = 5;
// The predictor gives a spread from its tenth interval.
const WARM_UP_ROUNDS = 13;

/** The default flow, but with no damping, so that services shrink as often as they grow. */
function writeFlow(dataDir: string): void {
  const flow = JSON.parse(readFileSync(packagePath('flows/loop.json'), 'utf8')) as { type: string }[];
  const undamped = flow.map((node) => (node.type === 'edgetide-optimizer' ? { ...node, damping: false } : node));
  writeFileSync(join(dataDir, 'flows.json'), JSON.stringify(undamped));
}

/** All of a service's clients are reported by one of its instances, just before each second ends. */
function reportEverySecond(agents: SimulatedAgent[]): () => void {
  let timer: NodeJS.Timeout;
  const schedule = (): void => {
    timer = setTimeout(report, 1000 - ((Date.now() + 90) % 1000));
  };
  const report = (): void => {
    const second = Math.floor(Date.now() / 1000);
    const reported = new Set<string>();
    const opened = ({ service }: { service: string }): number => {
      if (reported.has(service)) return 0;
      reported.add(service);
      return Number(CYCLE[(Math.floor(second / INTERVAL) + Number(service.slice(1))) % CYCLE.length]);
    };
    for (const agent of agents) agent.report(opened, second % 2 === 0);
    timer = setTimeout(schedule, 20);
  };
  schedule();
  return () => clearTimeout(timer);
}

/** Its log is read and dropped, as a collector would take it. */
async function editorUrlOf({ stdout, stderr }: ChildProcessWithoutNullStreams): Promise<string> {
  stderr.resume();
  for await (const line of linesOf(stdout)) return (JSON.parse(line) as { editorUrl: string }).editorUrl;
  throw new Error('The orchestrator did not start. Run `npm run build`.');
}

async function populate(client: Client, agents: SimulatedAgent[], services: number): Promise<void> {
  for (const agent of agents) await client.addHost({ url: await agent.listen(), token: 'a-simulated-agent-takes-any' });
  const builds = { main: { runtime: 'process', command: ['true'] } };
  for (let i = 0; i < services; i++)
    await client.apply(parseService({ name: `s${i}`, port: 80, capacity: 20, builds }));
}

async function watchRound(client: Client, { services }: Size, commandTimes: number[]): Promise<number> {
  const tick = intervalEnd(Date.now(), INTERVAL);
  await sleep(tick + INTERVAL * 400 - Date.now());
  const commands = commandTimes.splice(0).filter((time) => time >= tick);
  const status = await client.status();
  const decisions = status.services.flatMap(({ decision }) => (decision && decision.time >= tick ? decision.time : []));
  const instances = status.services.reduce((sum, service) => sum + service.instances.length, 0);
  if (decisions.length < services || commands.length < services / 10 || instances < services * INSTANCES_EACH) {
    throw new Error(
      `A round had only ${decisions.length} decisions, ${commands.length} commands and ${instances} instances.`,
    );
  }
  return Math.max(...commands, ...decisions) - tick;
}

/** Runs a real orchestrator over simulated agents. Every round must bring a command for each ten services, or more. */
export async function measureRounds(size: Size, count: number): Promise<Round[]> {
  const dataDir = mkdtempSync(join(tmpdir(), 'edgetide-bench-'));
  writeFlow(dataDir);
  const flags = ['--data-dir', dataDir, '--port', '0', '--dns-port', '0', '--interval', String(INTERVAL), '--json'];
  const orchestrator = spawn(process.execPath, [packagePath('dist/cli/bin.js'), 'start', ...flags]);
  const exited = once(orchestrator, 'exit');
  const commandTimes: number[] = [];
  const agents = Array.from(
    { length: size.hosts },
    (_, i) => new SimulatedAgent(i, () => commandTimes.push(Date.now())),
  );
  const stopReporting = reportEverySecond(agents);
  try {
    const client = new Client(await editorUrlOf(orchestrator));
    await populate(client, agents, size.services);
    await sleep(WARM_UP_ROUNDS * INTERVAL * 1000);
    const rounds: Round[] = [];
    while (rounds.length < count) {
      const ms = await watchRound(client, size, commandTimes);
      const resident = /^VmRSS:\s+(\d+)/m.exec(readFileSync(`/proc/${orchestrator.pid}/status`, 'utf8'));
      rounds.push({ ms, residentBytes: Number(resident?.[1]) * 1024 });
    }
    return rounds;
  } finally {
    stopReporting();
    orchestrator.kill('SIGINT');
    await exited;
    for (const agent of agents) agent.close();
    rmSync(dataDir, { recursive: true, force: true });
  }
}
