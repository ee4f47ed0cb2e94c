import type { ChildProcess } from 'node:child_process';
import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { packagePath } from '../../../lib/support/paths.ts';
import { startDaemon } from '../../lab/harness/daemon.ts';
import type { DockerHost, Machine } from '../../lab/harness/lab.ts';
import type { RoutedMachine } from '../../lab/harness/network.ts';

export const BIN: string = packagePath('dist/cli/bin.js');

export interface Orchestrator {
  machine: Machine;
  /** Of its API, as seen from its machine. */
  url: string;
  /** The one that commands on its machine send. */
  token: string;
  /** address:port */
  nameServer: string;
}

export interface OrchestratorOptions {
  /** In seconds. */
  interval: number;
  ttl?: number;
  bursts?: boolean;
  port?: number;
}

/** `edgetide start` with the default flow. */
export async function startOrchestrator(machine: Machine, options: OrchestratorOptions): Promise<Orchestrator> {
  const { interval, ttl = 1, bursts = true, port = 1880 } = options;
  const [name, url, dnsPort] = [`orchestrator-${port}`, `http://127.0.0.1:${port}`, port + 4000];
  const dataDir = join(machine.dir, name);
  const loop: { type: string }[] = JSON.parse(readFileSync(packagePath('flows/loop.json'), 'utf8'));
  const flow = loop.map((node) => (node.type === 'edgetide-balancer' ? { ...node, bursts } : node));
  mkdirSync(dataDir, { mode: 0o700 });
  writeFileSync(join(dataDir, 'flows.json'), JSON.stringify(flow));

  const dns = ['--dns-address', machine.address, '--dns-port', dnsPort, '--ttl', ttl];
  const flags = ['--data-dir', dataDir, '--port', port, '--interval', interval, ...dns].map(String);
  await startDaemon(machine, {
    name,
    command: [process.execPath, BIN, 'start', ...flags],
    isReady: async () => (await machine.run(process.execPath, [BIN, 'status', '--url', url])).code === 0,
  });
  const { token } = JSON.parse(readFileSync(join(dataDir, 'running.json'), 'utf8'));
  return { machine, url, token, nameServer: `${machine.address}:${dnsPort}` };
}

export interface AgentOptions {
  program?: string;
  /** Other than loopback, it means HTTPS. */
  address?: string;
  port?: number;
  subnet?: string;
  name?: string;
  /** Flags in place of Docker's. */
  runtime?: string[];
  /** More flags. */
  flags?: string[];
  /** A folder to put first on its PATH. */
  bin?: string;
}

/** Starts a routed agent, by default for Docker, and adds it to the fleet. */
export async function addAgent(
  { machine, url }: Orchestrator,
  host: RoutedMachine & Partial<DockerHost>,
  options: AgentOptions = {},
): Promise<ChildProcess> {
  const { program = BIN, address = host.address, port = 7100, subnet = host.subnet } = options;
  const { name = `agent-${port}`, flags = [] } = options;
  const readyFile = join(host.dir, `${name}.json`);
  const own = ['--name', name, '--data-dir', join(host.dir, name), '--address', address, '--port', String(port)];
  const { runtime = ['--runtime', 'docker', '--docker-socket', String(host.socket), '--subnet', subnet] } = options;
  const path = options.bin ? ['env', `PATH=${options.bin}:${process.env.PATH}`] : [];
  const agent = await startDaemon(host, {
    name,
    command: [...path, process.execPath, program, 'agent', ...own, ...runtime, ...flags, '--ready-file', readyFile],
    isReady: () => existsSync(readyFile),
  });
  const ready: { url: string; tokenFile: string; fingerprint?: string } = JSON.parse(readFileSync(readyFile, 'utf8'));
  const access = [
    ready.url,
    '--token-file',
    ready.tokenFile,
    ...(ready.fingerprint ? ['--fingerprint', ready.fingerprint] : []),
  ];
  await machine.output(process.execPath, [BIN, 'host', 'add', ...access, '--url', url]);
  return agent;
}
