import { renameSync, writeFileSync } from 'node:fs';
import { hostname } from 'node:os';
import { resolve } from 'node:path';
import { Command } from 'commander';
import type { Agent } from '../agent/agent.ts';
import type { DriverSettings } from '../agent/drivers/detect.ts';
import { DEFAULT_AGENT_PORT } from '../model/agent-wire.ts';
import { nameSchema, wholeNumber } from '../model/fields.ts';
import { nameFromHostname } from '../model/host.ts';
import { validate } from '../model/validate.ts';
import { defaultDataDir } from '../support/paths.ts';
import { numberOption, portOption } from './support/options.ts';
import { report } from './support/output.ts';
import { withRuntimeOptions } from './support/runtime-options.ts';
import { phaseText } from './support/status-text.ts';
import { stopRequested } from './support/stop-signal.ts';

interface AgentFlags extends DriverSettings {
  name: string;
  dataDir: string;
  address: string;
  port: number;
  maxInstances: number;
  ephemeral?: boolean;
  readyFile?: string;
  json?: boolean;
}

export function agentCommand(): Command {
  return withRuntimeOptions(new Command('agent'))
    .description('run this host’s agent, which starts and stops instances')
    .option('--name <name>', 'the host’s name', nameFromHostname(hostname()))
    .option('--data-dir <dir>', 'where its token and state are kept', defaultDataDir('agent'))
    .option('--address <ip>', 'where to listen; HTTPS on any but loopback', '127.0.0.1')
    .option('--port <port>', 'the port of its API', portOption, DEFAULT_AGENT_PORT)
    .option('--max-instances <count>', 'the most that this host takes', numberOption(wholeNumber(1, 4096)), 250)
    .option('--ephemeral', 'remove all instances on exit, rather than leave them running')
    .option('--ready-file <file>', 'once it listens, write its URL and fingerprint there as JSON')
    .option('--json', 'print JSON lines')
    .action(runAgent);
}

async function runAgent(flags: AgentFlags): Promise<void> {
  // A parent that started us with an IPC channel closes it however it ends.
  const orphaned = new Promise((done) => {
    if (flags.ephemeral && process.send) process.connected ? process.once('disconnect', done) : done(undefined);
  });
  const stop = Promise.race([stopRequested(), orphaned]);
  const name = validate(nameSchema, flags.name, { name: 'The host’s name', remedy: 'Choose another with --name.' });
  const dataDir = resolve(flags.dataDir);
  const [{ startAgent }, { detectDrivers }, { tokenPath }] = await Promise.all([
    import('../agent/agent.ts'),
    import('../agent/drivers/detect.ts'),
    import('../agent/credentials.ts'),
  ]);
  const detected = await detectDrivers(flags);
  const agent = await startAgent({ ...flags, name, dataDir, ...detected });

  const { url, fingerprint } = agent;
  const tokenFile = tokenPath(dataDir);
  const started = { name, url, tokenFile, fingerprint };
  if (flags.readyFile) {
    // By a rename, since whoever waits for the file reads it at once.
    writeFileSync(`${flags.readyFile}.new`, `${JSON.stringify({ ...started, agentId: agent.info.agentId })}\n`);
    renameSync(`${flags.readyFile}.new`, flags.readyFile);
  }
  report(flags, started, greeting(agent, tokenFile));
  agent.instances.on('warning', (warning) => console.error(warning));
  agent.instances.on('event', (event) => {
    if (event.type === 'gone') report(flags, event, `${event.id} gone`);
    if (event.type !== 'instance') return;
    const { id, state, address, reason } = event.instance;
    report(flags, event, [id, phaseText(event.instance) ?? state, reason ?? address].filter(Boolean).join(' '));
  });
  await stop;
  await agent.close({ removeInstances: flags.ephemeral === true });
}

function greeting({ url, fingerprint, info }: Agent, tokenFile: string): string {
  const runtimes = info.runtimes
    .map(({ name, architecture, subnet }) => `${name}/${architecture} on ${subnet}`)
    .join(', ');
  const reachable = url.replace(/\/\/(0\.0\.0\.0|\[::\]):/, `//${hostname()}:`);
  const join = fingerprint
    ? `copy ${tokenFile} to the orchestrator’s machine as ${info.name}.token, and run there:\n\n` +
      `  edgetide host add ${reachable} --token-file ${info.name}.token --fingerprint ${fingerprint}`
    : `run:\n\n  edgetide host add ${url} --token-file ${tokenFile}`;
  return `Agent ${info.name} is listening at ${url}, with ${runtimes}.\nTo add it to a fleet, ${join}\n`;
}
