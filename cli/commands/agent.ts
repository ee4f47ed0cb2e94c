import { existsSync } from 'node:fs';
import { hostname } from 'node:os';
import { resolve } from 'node:path';
import { Command, Option } from 'commander';
import type { Agent } from '../../agent/agent.ts';
import type { DriverSettings } from '../../agent/drivers/detect.ts';
import { DEFAULT_AGENT_PORT } from '../../lib/model/agent-wire.ts';
import { codeOf, EdgetideError } from '../../lib/model/errors.ts';
import { nameFromHostname } from '../../lib/model/host.ts';
import { placeOf } from '../../lib/model/offer.ts';
import { defaultDataDir } from '../../lib/support/paths.ts';
import { replaceFileSync } from '../../lib/support/replace-file.ts';
import { agentEntries } from '../log/entries.ts';
import type { Log } from '../log/log.ts';
import { type LogFlags, withLogOptions } from '../log/options.ts';
import { checkNameFlag, portOption, wholeOption } from '../support/options.ts';
import { type JsonFlag, report } from '../support/output.ts';
import { stopRequested } from '../support/process.ts';
import { withRuntimeOptions } from '../support/runtime-options.ts';

const READY_RETRY_MS = 1000;

interface AgentFlags extends DriverSettings, LogFlags, JsonFlag {
  name: string;
  dataDir: string;
  address: string;
  port: number;
  maxInstances: number;
  allowShaping?: boolean;
  resolvConf?: string;
  ephemeral?: boolean;
  readyFile?: string;
}

export function agentCommand(): Command {
  const command = withRuntimeOptions(new Command('agent'))
    .description('run this host’s agent, which starts and stops instances')
    .addOption(
      new Option('--name <name>', 'the host’s name').default(nameFromHostname(hostname()), 'the machine’s name'),
    )
    .addOption(
      new Option('--data-dir <dir>', 'where its token and state are kept').default(
        defaultDataDir('agent'),
        '~/.local/share/edgetide/agent',
      ),
    )
    .option('--address <ip>', 'where to listen; HTTPS on any but loopback', '127.0.0.1')
    .option('--port <port>', 'the port of its API', portOption, DEFAULT_AGENT_PORT)
    .option('--max-instances <count>', 'the most instances that this host takes, up to 4096', wholeOption(1, 4096), 250)
    .option(
      '--network-pool <count>',
      'spare networks kept for containers, up to 256; 0 keeps none',
      wholeOption(0, 256),
      4,
    )
    .option('--allow-shaping', 'let experiments limit this host’s links for a time, with tc')
    .option('--no-allow-shaping', 'withdraw an earlier --allow-shaping')
    .option('--resolv-conf <file>', 'names the resolvers for instances’ outside names (default: the host’s own)')
    .option('--ephemeral', 'remove all instances on exit, rather than leave them running')
    .option('--ready-file <file>', 'once it listens, write its URL and fingerprint there as JSON')
    .option('--json', 'print JSON lines');
  return withLogOptions(command).action(runAgent);
}

async function runAgent(flags: AgentFlags): Promise<void> {
  // A parent's IPC channel closes however the parent ends, even by SIGKILL.
  const orphaned = new Promise((done) => {
    if (flags.ephemeral && process.send) process.connected ? process.once('disconnect', done) : done(undefined);
  });
  const stop = Promise.race([stopRequested(), orphaned]);
  const name = checkNameFlag(flags.name, 'The host');
  const dataDir = resolve(flags.dataDir);
  if (flags.resolvConf !== undefined && !existsSync(flags.resolvConf)) {
    const problem = `There is no file ${flags.resolvConf}.`;
    throw new EdgetideError('invalid', problem, 'Correct --resolv-conf, or leave it out.');
  }
  const { startAgent } = await import('../../agent/agent.ts');
  const { detectDrivers } = await import('../../agent/drivers/detect.ts');
  const { tokenPath } = await import('../../agent/credentials.ts');
  const { captureConsole, openLog } = await import('../log/log.ts');
  const detected = await detectDrivers(flags);
  const agent = await startAgent({ ...flags, name, dataDir, ...detected });

  const { url, fingerprint } = agent;
  const tokenFile = tokenPath(dataDir);
  const started = { name, url, tokenFile, fingerprint };

  if (flags.readyFile) writeReadyFile(flags.readyFile, { ...started, agentId: agent.info.agentId });
  const log = openLog(flags);
  captureConsole(log);
  log({ level: 'info', event: 'started', host: name, url, msg: `Agent ${name} is listening at ${url}.` });
  report(flags, started, greeting(agent, tokenFile));
  logInstances(agent, log, flags);
  await stop;
  await agent.close({ removeInstances: flags.ephemeral === true });
  log({ level: 'info', event: 'stopped', host: name, msg: `Agent ${name} has stopped.` });
}

function writeReadyFile(path: string, content: object): void {
  try {
    // The file appears by a rename, since whoever waits for it reads it at once.
    replaceFileSync(path, `${JSON.stringify(content)}\n`);
  } catch (error) {
    // A full disk must not stop the agent, so the file is written once there is room.
    if (codeOf(error) !== 'ENOSPC') throw error;
    setTimeout(() => writeReadyFile(path, content), READY_RETRY_MS).unref();
  }
}

function logInstances({ instances, info }: Agent, log: Log, { json }: AgentFlags): void {
  const entryOf = agentEntries();
  instances.on('warning', (msg) => log({ level: 'warn', event: 'fault', host: info.name, msg }));
  // These faults were found before the log was open.
  const faults = info.runtimes.flatMap(({ problem, warning }) => [problem ?? [], warning ?? []].flat());
  for (const fault of new Set(faults)) instances.emit('warning', fault);
  instances.on('event', (event) => {
    const entry = entryOf(event);
    if (!entry) return;
    log({ ...entry, host: info.name });
    if (json) console.log(JSON.stringify(event));
  });
}

function greeting({ url, fingerprint, info }: Agent, tokenFile: string): string {
  const runtimes = info.runtimes.map((offer) => `${offer.name}/${offer.architecture} on ${placeOf(offer)}`).join(', ');
  const reachable = url.replace(/\/\/(0\.0\.0\.0|\[::\]):/, `//${hostname()}:`);
  const join = fingerprint
    ? `copy ${tokenFile} to the orchestrator’s machine as ${info.name}.token, and run there:\n\n` +
      `  edgetide host add ${reachable} --token-file ${info.name}.token --fingerprint ${fingerprint}`
    : `run:\n\n  edgetide host add ${url} --token-file ${tokenFile}`;
  return `Agent ${info.name} is listening at ${url}, with ${runtimes}.\nTo add it to a fleet, ${join}\n`;
}
