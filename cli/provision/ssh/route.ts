import { readFileSync } from 'node:fs';
import { isIPv6 } from 'node:net';
import { join } from 'node:path';
import SSHConfig from 'ssh-config';
import { codeOf, EdgetideError, messageOf } from '../../../lib/model/errors.ts';
import { MOST_JUMP_HOSTS, SSH_PORT, type SshAddress, sshAddressSchema } from '../../../lib/model/ssh.ts';
import { quote, validate } from '../../../lib/model/validate.ts';
import { unlessMissing } from '../../support/private-file.ts';

export interface RouteHop {
  address: SshAddress;
  /** The server's name in known_hosts. */
  knownAs: string;
  /** New keys are added to the first of these. */
  knownHostsFiles: string[];
  identityFiles: string[];
}

interface LocalUser {
  name: string;
  home: string;
  /** The text of ~/.ssh/config. */
  config: string;
}

const DEFAULT_IDENTITIES = ['~/.ssh/id_ed25519', '~/.ssh/id_ecdsa', '~/.ssh/id_rsa'];

/** Returns the servers to log in to, jump hosts first. What was typed overrides ~/.ssh/config, as it does for ssh. */
export function routeTo(target: string, jump: string | undefined, user: LocalUser, depth = 0): RouteHop[] {
  const destination = parseDestination(target);
  const config = configFor(destination, user.config);
  const jumps = jump ?? config('proxyjump').join(',');
  const last = hopAt(destination, config, user);
  if (jumps === 'none') return [last];
  if (jumps === '') {
    if ((config('proxycommand')[0] ?? 'none') === 'none') return [last];
    const problem = `~/.ssh/config reaches ${destination.host} by a ProxyCommand, which the orchestrator cannot run.`;
    throw new EdgetideError('invalid', problem, 'Name the jump host with --jump, or give --jump none.');
  }
  const hops = jumps.split(',');
  if (depth + hops.length > MOST_JUMP_HOSTS) {
    const problem = `The way to ${destination.host} passes over ${MOST_JUMP_HOSTS} jump hosts.`;
    throw new EdgetideError('invalid', problem, 'Check --jump, and ProxyJump in ~/.ssh/config for a loop.');
  }
  // Only the first jump host is dialled from here, so only its own ProxyJump counts.
  return [...hops.flatMap((hop, i) => routeTo(hop, i > 0 ? 'none' : undefined, user, depth + hops.length)), last];
}

type HostConfig = (name: string) => string[];

function configFor({ host, user }: Destination, text: string): HostConfig {
  try {
    const found = SSHConfig.parse(text).compute({ Host: host, User: user }, { ignoreCase: true, matchExec: false });
    return (name) => [found[name] ?? []].flat();
  } catch (error) {
    throw new EdgetideError('invalid', `Cannot read ~/.ssh/config: ${messageOf(error)}.`, 'Mend that line.');
  }
}

function hopAt(destination: Destination, config: HostConfig, local: LocalUser): RouteHop {
  const wanted = {
    user: destination.user ?? config('user')[0] ?? local.name,
    host: (config('hostname')[0] ?? '%h').replaceAll('%h', destination.host).toLowerCase(),
    port: destination.port ?? Number(config('port')[0] ?? SSH_PORT),
  };
  const subject = { name: `The address of ${destination.host}`, remedy: 'Check its entry in ~/.ssh/config.' };
  const address = validate(sshAddressSchema, wanted, subject);
  const { user, host, port } = address;
  const tokens: Record<string, string> = { '%d': local.home, '%h': host, '%r': user, '%u': local.name, '%%': '%' };
  const files = (name: string, defaults: string[]): string[] =>
    (config(name).length > 0 ? config(name) : defaults)
      .map((path) => path.replace(/%./g, (token) => tokens[token] ?? token))
      .map((path) => (path.startsWith('~/') ? join(local.home, path.slice(2)) : path));
  return {
    address,
    knownAs: config('hostkeyalias')[0] ?? (port === SSH_PORT ? host : `[${host}]:${port}`),
    knownHostsFiles: [
      ...files('userknownhostsfile', ['~/.ssh/known_hosts']),
      ...files('globalknownhostsfile', ['/etc/ssh/ssh_known_hosts']),
    ],
    identityFiles: files('identityfile', DEFAULT_IDENTITIES),
  };
}

/** A destination as it was typed: `host` may be an alias, and ~/.ssh/config may supply the rest. */
type Destination = Pick<SshAddress, 'host'> & Partial<SshAddress>;

const FORM = /^(?:ssh:\/\/)?(?:(?<user>.*)@)?(?:\[(?<bracketed>[^\]]+)\]|(?<plain>[^:]+))(?::(?<port>\d{1,5}))?$/;
const destinationSchema = sshAddressSchema.partial({ user: true, port: true });

/** Reads `[user@]host[:port]`. An IPv6 address needs brackets only before a port. */
export function parseDestination(text: string): Destination {
  const tail = text.slice(text.lastIndexOf('@') + 1);
  const bracketed = isIPv6(tail) ? `${text.slice(0, -tail.length)}[${tail}]` : text;
  const parts = FORM.exec(bracketed)?.groups ?? {};
  const port = parts.port === undefined ? undefined : Number(parts.port);
  const { data } = destinationSchema.safeParse({ user: parts.user, host: parts.bracketed ?? parts.plain, port });
  if (data) return data;
  const remedy = 'Give one such as admin@203.0.113.7 or admin@edge1.example:2222.';
  throw new EdgetideError('invalid', `${quote(text)} is not of the form [user@]host[:port].`, remedy);
}

/** Reads one of the user's SSH files. Returns undefined if it is missing. */
export function readOptionalFile(path: string): string | undefined {
  try {
    return unlessMissing(() => readFileSync(path, 'utf8'));
  } catch (error) {
    const problem = `Cannot read ${path} (${codeOf(error) ?? messageOf(error)}).`;
    throw new EdgetideError('invalid', problem, 'Check that it is a file which you may read.');
  }
}
