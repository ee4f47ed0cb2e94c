import { mkdirSync, mkdtempSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Client } from '../../../lib/client/client.ts';
import { packagePath } from '../../../lib/support/paths.ts';
import { BIN, follow } from '../../support/command.ts';
import type { Machine } from './machine.ts';
import { reach } from './reach.ts';

export async function launchOn(machine: Machine, args: unknown[], { bin = BIN, ...options } = {}, limitMs = undefined) {
  const running = follow(machine.spawn(process.execPath, [bin, ...args.map(String), '--json'], options));
  return { ...running, started: await running.line(`${args[0]} has started on ${machine.name}`, undefined, limitMs) };
}

let orchestrators = 0;

/** `edgetide start` on `machine` with one of the shipped flows, and the means to drive it as a user would. */
export async function startOrchestrator(
  machine: Machine,
  { flow = 'loop', interval = 3, ttl = 0, balancer = {}, bin = BIN } = {},
) {
  const dataDir = mkdtempSync(join(machine.dir, 'orchestrator-'));
  const nodes = JSON.parse(readFileSync(packagePath('flows', `${flow}.json`), 'utf8'));
  const changed = nodes.map((node) => (node.type === 'edgetide-balancer' ? { ...node, ...balancer } : node));
  writeFileSync(join(dataDir, 'flows.json'), JSON.stringify(changed));
  const port = 1880 + orchestrators++;
  const nameServer = { address: machine.address, port: port + 3420 };
  const flags = ['--port', port, '--dns-address', nameServer.address, '--dns-port', nameServer.port];
  const launch = () =>
    launchOn(machine, ['start', '--data-dir', dataDir, ...flags, '--ttl', ttl, '--interval', interval], { bin });
  let running = await launch();
  const url = `http://127.0.0.1:${await reach(machine, '127.0.0.1', port)}/`;
  const command = (...args) => machine.run(process.execPath, [bin, ...args, '--url', running.started.editorUrl]);
  return {
    ...running,
    stop: (signal) => running.stop(signal),
    /** With `upgrade`, as another version of the command. */
    async startAgain(upgrade = bin) {
      bin = upgrade;
      running = await launch();
    },
    url,
    dataDir,
    nameServer,
    command,
    client: new Client(url),
    async addHost({ url, tokenFile, fingerprint }) {
      const { code, stderr } = await command(
        'host',
        'add',
        url,
        '--token-file',
        tokenFile,
        '--fingerprint',
        fingerprint,
      );
      if (code !== 0) throw new Error(stderr);
    },
  };
}

export function startDockerAgent(host, ...flags) {
  return startDockerAgentOf(BIN, host, flags);
}

export function startDockerAgentOf(bin: string, host, flags: string[]) {
  const dataDir = join(host.dir, 'agent');
  mkdirSync(dataDir, { recursive: true });
  const own = ['--name', host.name, '--address', host.address, '--subnet', host.subnet, '--docker-socket', host.socket];
  return launchOn(host, ['agent', '--data-dir', dataDir, ...own, ...flags], { bin });
}

export async function playFrom(machine: Machine, load) {
  const args = [join(import.meta.dirname, 'load-main.ts'), JSON.stringify(load)];
  const output = await machine.output(process.execPath, args, { timeout: 600_000 });
  return output.split('\n').map((line) => JSON.parse(line));
}

/** Resolves once clients flow from `machine`, with the function that stops them and tells how each fared. */
export async function loadFrom(machine: Machine, load) {
  const args = [join(import.meta.dirname, 'open-load-main.ts'), JSON.stringify(load)];
  const running = follow(machine.spawn(process.execPath, args));
  await running.line('the load has begun');
  return async () => {
    await running.stop();
    return running.lines.at(-1).visits;
  };
}
