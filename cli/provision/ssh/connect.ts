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
  const identities = new Identities(operator, process.env.SSH_AUTH_SOCK, options.identity);
  const sessions: SshSession[] = [];
  for (const hop of route) {
    const session = await openSession({
      address: hop.address,
      ...hostTrust(hop, options, operator),
      authenticate: identities.forLoginAt(hop),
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

const PASSPHRASE_TRIES = 3;

/** The user's SSH keys. A passphrase is asked for once, and only when its key is about to be tried. */
class Identities {
  readonly #operator: Operator;
  readonly #agentSocket: string | undefined;
  readonly #named: string[];
  readonly #keys = new Map<string, ParsedKey | string>();

  constructor(operator: Operator, agentSocket: string | undefined, identityFile?: string) {
    this.#operator = operator;
    this.#agentSocket = agentSocket;
    this.#named = identityFile === undefined ? [] : [identityFile];
    if (identityFile !== undefined && readOptionalFile(identityFile) === undefined) {
      const remedy = 'Give --identity a private key’s file.';
      throw new EdgetideError('invalid', `There is no key at ${identityFile}.`, remedy);
    }
  }

  /** Tries --identity, then the SSH agent, and then the files that ssh would try. */
  forLoginAt(hop: RouteHop): AuthHandlerMiddleware {
    const methods = this.#methods(hop);
    return (_left, _partial, next) => {
      const offer = next as (method: AnyAuthMethod | false) => void;
      methods.next().then(
        ({ value }) => offer(value ?? false),
        () => offer(false),
      );
    };
  }

  async *#methods({ address: { user: username }, identityFiles }: RouteHop): AsyncGenerator<AnyAuthMethod, undefined> {
    yield* this.#fromFiles(username, this.#named);
    if (this.#agentSocket) yield { type: 'agent', username, agent: this.#agentSocket };
    yield* this.#fromFiles(username, identityFiles);
  }

  async *#fromFiles(username: string, files: string[]): AsyncGenerator<AnyAuthMethod> {
    for (const file of files) {
      const text = readOptionalFile(file);
      if (text === undefined) continue;
      const key = this.#keys.get(file) ?? (await this.#unlock(file, text));
      this.#keys.set(file, key);
      if (typeof key !== 'string') yield { type: 'publickey', username, key };
      else this.#operator.tell({ step: 'ssh', status: 'warn', detail: `${file} is passed over: ${key}.` });
    }
  }

  /** Returns the key, or why it cannot be used. */
  async #unlock(file: string, text: string): Promise<ParsedKey | string> {
    let key = ssh2.utils.parseKey(text);
    for (let tries = 0; key instanceof Error && /passphrase/i.test(key.message); tries++) {
      if (tries === PASSPHRASE_TRIES) return 'the passphrase is wrong';
      const passphrase = await this.#operator.askSecret(`Passphrase for ${file}: `);
      if (!passphrase) return 'it needs a passphrase, so use a terminal or `ssh-add`';
      key = ssh2.utils.parseKey(text, passphrase);
    }
    if (key instanceof Error) return `${key.message}, so load it with \`ssh-add\``;
    return key?.isPrivateKey() ? key : 'it is not a private key';
  }
}
