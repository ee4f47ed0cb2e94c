import { appendFileSync, mkdirSync, mkdtempSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { BIN } from '../../support/command.ts';
import { outputOf, type RunOptions, type RunResult } from './command.ts';
import type { DockerHost } from './docker-host.ts';
import type { Machine } from './machine.ts';
import { prepareSshHost, type SshHost, type SshHostOptions, startSshd } from './ssh-host.ts';

/** A person on `machine`, with a home folder and an SSH key of their own. */
export interface SshOperator {
  home: string;
  publicKey: string;
  env: NodeJS.ProcessEnv;
  /** Puts the host's key in known_hosts. */
  trust(host: SshHost): void;
  edgetide(args: string[], options?: RunOptions): Promise<RunResult>;
}

export async function makeOperator(machine: Machine): Promise<SshOperator> {
  const home = mkdtempSync(join(machine.dir, 'home-'));
  const key = join(home, '.ssh', 'id_ed25519');
  mkdirSync(join(home, '.ssh'));
  await outputOf('ssh-keygen', ['-q', '-t', 'ed25519', '-N', '', '-f', key]);
  const env = {
    HOME: home,
    SSH_AUTH_SOCK: '',
    XDG_CACHE_HOME: '',
    XDG_CONFIG_HOME: '',
    XDG_DATA_HOME: '',
    // A test that needs Node.js serves it from here.
    EDGETIDE_NODE_MIRROR: 'http://127.0.0.1:8099',
  };
  return {
    home,
    env,
    publicKey: readFileSync(`${key}.pub`, 'utf8').trim(),
    trust: (host) => appendFileSync(join(home, '.ssh', 'known_hosts'), `${host.address} ${host.hostKey()}\n`),
    edgetide: (args, options) =>
      machine.run(process.execPath, [BIN, ...args], { ...options, env: { ...env, ...options?.env } }),
  };
}

/** A lab host with an sshd that lets the operator in, and nothing of Edgetide's. Once for each host. */
export async function startSshHost(host: DockerHost, operator: SshOperator, options: SshHostOptions = {}) {
  const prepared = await prepareSshHost(host, operator.publicKey, options);
  await startSshd(prepared);
  return prepared;
}

/**
 * Starts an sshd on a lab host and runs `edgetide host add` for it on `core`, where `editorUrl` is the orchestrator.
 * The host joins under its lab name. Once for each host.
 */
export async function addOverSsh(
  core: Machine,
  editorUrl: string,
  host: DockerHost,
  network: 'routed' | 'forwarded',
  ...flags: string[]
): Promise<SshHost> {
  const operator = await makeOperator(core);
  const sshHost = await startSshHost(host, operator);
  operator.trust(sshHost);
  const own = network === 'routed' ? ['--subnet', host.subnet] : [];
  const { code, stdout, stderr } = await operator.edgetide([
    'host',
    'add',
    `admin@${host.address}`,
    '--url',
    editorUrl,
    ...own,
    ...flags,
  ]);
  if (code !== 0) throw new Error(`${host.name} did not join:\n${stdout}${stderr}`);
  return sshHost;
}
