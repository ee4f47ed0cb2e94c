import { homedir, userInfo } from 'node:os';
import { join } from 'node:path';
import ssh2, { type AnyAuthMethod, type AuthHandlerMiddleware, type ParsedKey } from 'ssh2';
import { EdgetideError } from '../../../lib/model/errors.ts';
import { sshAddressText } from '../../../lib/model/ssh.ts';
import { fingerprintOf } from '../../../lib/support/ssh-keys.ts';
import { openSession, type SshSession } from '../../../lib/support/ssh-session.ts';
import type { Operator } from '../operator.ts';
import { hostTrust, type TrustOptions } from './known-hosts.ts';
import { type RouteHop, readOptionalFile, routeTo } from './route.ts';

// Long, because on a slow line a ping waits behind a whole upload.
const PING_MS = 30_000;
const PASSPHRASE_TRIES = 3;

export interface SshOptions extends TrustOptions {
  jump?: string;
  identity?: string;
}

/** Logs in as the user, to each jump host and then to the host. `signal` closes them all. */
export async function connectAsUser(
  target: string,
  options: SshOptions,
  operator: Operator,
  signal: AbortSignal,
): Promise<SshSession[]> {
  const home = homedir();
  const config = readOptionalFile(join(home, '.ssh', 'config')) ?? '';
  const route = routeTo(target, options.jump, { name: process.env.USER ?? userInfo().username, home, config });
  const loginAt = loginsWith(options.identity, operator);
  const sessions: SshSession[] = [];
  for (const hop of route) {
    const session = await openSession({
      address: hop.address,
      ...hostTrust(hop, options, operator),
      authenticate: loginAt(hop),
      refusalRemedy: 'Check the user’s name, and load its key with `ssh-add` or name it with --identity.',
      pingMs: PING_MS,
      through: sessions.at(-1),
      signal,
    });
    sessions.push(session);
    const detail = `logged in to ${sshAddressText(hop.address)}, with host key ${fingerprintOf(session.hop.hostKey)}`;
    operator.tell({ step: 'ssh', status: 'ok', detail });
  }
  return sessions;
}

/**
 * Returns how to log in at each hop: with --identity, then the SSH agent, then the files that ssh would try. A
 * passphrase is asked for once, and only when its key is about to be tried.
 */
function loginsWith(identity: string | undefined, operator: Operator): (hop: RouteHop) => AuthHandlerMiddleware {
  if (identity !== undefined && readOptionalFile(identity) === undefined) {
    throw new EdgetideError('invalid', `There is no key at ${identity}.`, 'Give --identity a private key’s file.');
  }
  const keys = new Map<string, ParsedKey | string>();

  async function* fromFiles(username: string, files: string[]): AsyncGenerator<AnyAuthMethod> {
    for (const file of files) {
      const text = readOptionalFile(file);
      if (text === undefined) continue;
      const key = keys.get(file) ?? (await unlockKey(file, text, operator));
      keys.set(file, key);
      if (typeof key !== 'string') yield { type: 'publickey', username, key };
      else operator.tell({ step: 'ssh', status: 'warn', detail: `${file} is passed over: ${key}.` });
    }
  }

  async function* methodsAt({ address: { user: username }, identityFiles }: RouteHop): AsyncGenerator<AnyAuthMethod> {
    if (identity !== undefined) yield* fromFiles(username, [identity]);
    if (process.env.SSH_AUTH_SOCK) yield { type: 'agent', username, agent: process.env.SSH_AUTH_SOCK };
    yield* fromFiles(username, identityFiles);
  }

  return (hop) => {
    const methods = methodsAt(hop);
    return (_left, _partial, next) => {
      const offer = next as (method: AnyAuthMethod | false) => void;
      methods.next().then(
        ({ value }) => offer(value ?? false),
        () => offer(false),
      );
    };
  };
}

/** Returns the key, or why it cannot be used. */
async function unlockKey(file: string, text: string, operator: Operator): Promise<ParsedKey | string> {
  let key = ssh2.utils.parseKey(text);
  for (let tries = 0; key instanceof Error && /passphrase/i.test(key.message); tries++) {
    if (tries === PASSPHRASE_TRIES) return 'the passphrase is wrong';
    const passphrase = await operator.askSecret(`Passphrase for ${file}: `);
    if (!passphrase) return 'it needs a passphrase, so use a terminal or `ssh-add`';
    key = ssh2.utils.parseKey(text, passphrase);
  }
  if (key instanceof Error) return `${key.message}, so load it with \`ssh-add\``;
  return key?.isPrivateKey() ? key : 'it is not a private key';
}
