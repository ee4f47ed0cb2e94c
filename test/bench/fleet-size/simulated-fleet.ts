import { type ChildProcessWithoutNullStreams, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Client } from '../../../lib/client/client.ts';
import { intervalEnd } from '../../../lib/model/interval.ts';
import { linesOf } from '../../../lib/support/lines.ts';
import { hasExited } from '../../lab/harness/command.ts';
import { megabytesOf } from '../support/process-usage.ts';
import type { Version } from './catalogue.ts';
import { ASKED, CAPACITY, exampleOf, THIS_VERSION, writeCatalogue } from './catalogue.ts';
import { askSteadily } from './query-load.ts';
import { SimulatedAgent } from './simulated-agent.ts';
import type { Size } from './size.ts';

export interface Round {
  /** From the end of the interval until the last decision, or the last command's arrival at its agent. */
  ms: number;
  /** The services that were decided in it. */
  decisions: number;
  commands: number;
  instances: number;
  residentMegabytes: number;
  droppedLinks: number;
}

export const INTERVAL = 5;

/** The default flow, but with no damping, so that services shrink as often as they grow. */
function writeFlow(dataDir: string, version: Version): void {
  const flow = exampleOf(version, 'loop');
  const undamped = flow.map((node) => (node.type === 'edgetide-optimizer' ? { ...node, damping: false } : node));
  writeFileSync(join(dataDir, 'flows.json'), JSON.stringify(undamped));
}

/** Ten intervals that need a fifth fewer instances than `each`, then ten that need a fifth more. */
function connectionsPerSecond(interval: number, each: number): number {
  const perInstance = CAPACITY / INTERVAL;
  if (interval % 20 < 10) return Math.max(Math.floor(each * 0.8), 1) * perInstance - 1;
  return (Math.ceil(each * 1.2) - 1) * perInstance + 1;
}

/** All of a service's clients are reported by one of its instances, just before each second ends. */
function reportEverySecond(agents: SimulatedAgent[], each: number): () => void {
  let timer: NodeJS.Timeout;
  const schedule = (): void => {
    timer = setTimeout(report, 1000 - ((Date.now() + 90) % 1000));
  };
  const report = (): void => {
    const second = Math.floor(Date.now() / 1000);
    const reported = new Set<string>();
    const opened = ({ service }: { service: string }): number => {
      if (service === ASKED || reported.has(service)) return 0;
      reported.add(service);
      return connectionsPerSecond(Math.floor(second / INTERVAL) + Number(service.slice(1)), each);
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

/** A tenth of the services change in a round. It counts only if half of that was seen, in a fleet near its size. */
export function isWhole({ decisions, commands, instances }: Round, { services, each }: Size): boolean {
  return decisions >= services && commands >= services / 20 && instances >= services * each * 0.9;
}

/**
 * Runs `work` on a real orchestrator with a new store, over simulated agents that have no instances yet. `prepare` may
 * add to its data directory before it starts.
 */
export async function inFleet<Result>(
  size: Size,
  work: (fleet: SimulatedFleet) => Promise<Result>,
  version: Version = THIS_VERSION,
  prepare?: (dataDir: string) => void,
): Promise<Result> {
  const dataDir = mkdtempSync(join(tmpdir(), 'edgetide-bench-'));
  const agents = Array.from({ length: size.hosts }, (_, i) => new SimulatedAgent(i));
  const stopReporting = reportEverySecond(agents, size.each);
  let fleet: SimulatedFleet | undefined;
  try {
    const urls = new Map<string, string>();
    for (const agent of agents) urls.set(agent.name, await agent.listen());
    await writeCatalogue(dataDir, size, urls, version);
    writeFlow(dataDir, version);
    prepare?.(dataDir);
    fleet = new SimulatedFleet(dataDir, agents, version.command);
    await fleet.client;
    return await work(fleet);
  } finally {
    stopReporting();
    await fleet?.close();
    for (const agent of agents) agent.close();
    rmSync(dataDir, { recursive: true, force: true });
  }
}

export class SimulatedFleet {
  readonly editorUrl: Promise<string>;
  readonly client: Promise<Client>;
  readonly #dataDir: string;
  readonly #agents: SimulatedAgent[];
  readonly #orchestrator: ChildProcessWithoutNullStreams;
  readonly #exited: Promise<unknown>;
  #knownLinks = 0;

  constructor(dataDir: string, agents: SimulatedAgent[], command: string) {
    this.#dataDir = dataDir;
    this.#agents = agents;
    const flags = ['--data-dir', dataDir, '--port', '0', '--dns-port', '0', '--interval', String(INTERVAL)];
    this.#orchestrator = spawn(process.execPath, [command, 'start', ...flags, '--json']);
    this.#exited = once(this.#orchestrator, 'exit');
    this.editorUrl = editorUrlOf(this.#orchestrator);
    this.client = this.editorUrl.then((url) => new Client(url));
  }

  get pid(): number | undefined {
    return this.#orchestrator.pid;
  }

  get isRunning(): boolean {
    return !hasExited(this.#orchestrator);
  }

  /** Sends DNS queries at a steady rate. Resolves to the answers a second. */
  async ask(perSecond: number, seconds: number): Promise<number> {
    const [server] = (await (await this.client).status()).nameServers;
    if (!server) throw new Error('The orchestrator has no name server.');
    const file = join(this.#dataDir, 'queries');
    writeFileSync(file, `${ASKED}.${server.zone} A\n`.repeat(1000));
    return askSteadily(server.port, file, perSecond, seconds);
  }

  forgetDroppedLinks(): void {
    this.#knownLinks = this.#links();
  }

  /** The next round, as it stands `waitMs` after its interval's end, which must be before the following one. */
  async watchRound(waitMs: number): Promise<Round> {
    const tick = intervalEnd(Date.now(), INTERVAL);
    await sleep(tick + waitMs - Date.now());
    const arrived = this.#agents.flatMap((agent) => agent.commands.splice(0)).filter(({ time }) => time >= tick);
    const { services } = await (await this.client).status();
    const decisions = services.flatMap(({ decision }) => (decision && decision.time >= tick ? decision : []));
    // A burst is answered when it comes, in mid-interval, which says nothing of how long the round took.
    const burst = new Set(
      decisions.filter(({ reason }) => reason.includes('A burst of')).map(({ service }) => service),
    );
    const isOfRound = ({ service }: { service: string | undefined }): boolean => !burst.has(service ?? '');
    const commands = arrived.filter(isOfRound);
    const timed = [...commands, ...decisions.filter(isOfRound)];
    return {
      ms: timed.reduce((latest, { time }) => Math.max(latest, time), tick) - tick,
      decisions: decisions.length,
      commands: commands.length,
      instances: services.reduce((sum, service) => sum + service.instances.length, 0),
      residentMegabytes: megabytesOf(this.#orchestrator.pid, 'VmRSS'),
      droppedLinks: this.#links() - this.#knownLinks,
    };
  }

  async close(): Promise<void> {
    // An overloaded orchestrator is slow to stop, and its data is thrown away.
    this.#orchestrator.kill('SIGKILL');
    await this.#exited;
  }

  #links(): number {
    return this.#agents.reduce((sum, agent) => sum + agent.links, 0);
  }
}
