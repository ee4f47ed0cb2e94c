import { join } from 'node:path';
import SSHConfig from 'ssh-config';
import { EdgetideError, messageOf } from '../../../lib/model/errors.ts';
import { MOST_JUMP_HOSTS, SSH_PORT, type SshAddress, sshAddressSchema } from '../../../lib/model/ssh.ts';
import { validate } from '../../../lib/model/validate.ts';
import { type Destination, parseDestination } from './destination.ts';

export interface Stop {
  address: SshAddress;
  /** What known_hosts calls it. */
  knownAs: string;
  /** The first takes new keys. */
  knownHostsFiles: string[];
  identityFiles: string[];
}

export interface LocalUser {
  name: string;
  home: string;
  /** The text of ~/.ssh/config. */
  config: string;
}

const DEFAULT_IDENTITIES = ['~/.ssh/id_ed25519', '~/.ssh/id_ecdsa', '~/.ssh/id_rsa'];

/** The servers to log in to, jump hosts first. What was typed wins over ~/.ssh/config, as it does for ssh. */
export function routeTo(target: string, jump: string | undefined, user: LocalUser, depth = 0): Stop[] {
  const destination = parseDestination(target);
  const settings = settingsFor(destination, user.config);
  const jumps = jump ?? settings('proxyjump').join(',');
  const stop = stopAt(destination, settings, user);
  if (jumps === 'none') return [stop];
  if (jumps === '') {
    if ((settings('proxycommand')[0] ?? 'none') === 'none') return [stop];
    const problem = `~/.ssh/config reaches ${destination.host} by a ProxyCommand, which the orchestrator cannot run.`;
    throw new EdgetideError('invalid', problem, 'Name the jump host with --jump, or give --jump none.');
  }
  const hops = jumps.split(',');
  if (depth + hops.length > MOST_JUMP_HOSTS) {
    const problem = `The way to ${destination.host} passes over ${MOST_JUMP_HOSTS} jump hosts.`;
    throw new EdgetideError('invalid', problem, 'Check --jump, and ProxyJump in ~/.ssh/config for a loop.');
  }
  // Only the first jump host is dialled from here, so only its own ProxyJump counts.
  return [...hops.flatMap((hop, i) => routeTo(hop, i > 0 ? 'none' : undefined, user, depth + hops.length)), stop];
}

type Settings = (name: string) => string[];

function settingsFor({ host, user }: Destination, config: string): Settings {
  try {
    const found = SSHConfig.parse(config).compute({ Host: host, User: user }, { ignoreCase: true, matchExec: false });
    return (name) => [found[name] ?? []].flat();
  } catch (error) {
    throw new EdgetideError('invalid', `Cannot read ~/.ssh/config: ${messageOf(error)}.`, 'Mend that line.');
  }
}

function stopAt(destination: Destination, settings: Settings, local: LocalUser): Stop {
  const wanted = {
    user: destination.user ?? settings('user')[0] ?? local.name,
    host: (settings('hostname')[0] ?? '%h').replaceAll('%h', destination.host).toLowerCase(),
    port: destination.port ?? Number(settings('port')[0] ?? SSH_PORT),
  };
  const subject = { name: `The address of ${destination.host}`, remedy: 'Check its entry in ~/.ssh/config.' };
  const address = validate(sshAddressSchema, wanted, subject);
  const { user, host, port } = address;
  const tokens: Record<string, string> = { '%d': local.home, '%h': host, '%r': user, '%u': local.name, '%%': '%' };
  const files = (name: string, defaults: string[]): string[] =>
    (settings(name).length > 0 ? settings(name) : defaults)
      .map((path) => path.replace(/%./g, (token) => tokens[token] ?? token))
      .map((path) => (path.startsWith('~/') ? join(local.home, path.slice(2)) : path));
  return {
    address,
    knownAs: settings('hostkeyalias')[0] ?? (port === SSH_PORT ? host : `[${host}]:${port}`),
    knownHostsFiles: [
      ...files('userknownhostsfile', ['~/.ssh/known_hosts']),
      ...files('globalknownhostsfile', ['/etc/ssh/ssh_known_hosts']),
    ],
    identityFiles: files('identityfile', DEFAULT_IDENTITIES),
  };
}
