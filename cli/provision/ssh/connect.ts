import { homedir, userInfo } from 'node:os';
import { join } from 'node:path';
import { sshAddressText } from '../../../lib/model/ssh.ts';
import { fingerprintOf } from '../../../lib/support/ssh-keys.ts';
import { openSession, type SshSession } from '../../../lib/support/ssh-session.ts';
import type { Operator } from '../operator.ts';
import { hostTrust, type TrustOptions } from './host-trust.ts';
import { Identities } from './identities.ts';
import { readIfThere } from './read-file.ts';
import { routeTo } from './route.ts';

// A ping waits behind an upload, which on a slow line is a long wait.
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
  const config = readIfThere(join(home, '.ssh', 'config')) ?? '';
  const route = routeTo(target, options.jump, { name: process.env.USER ?? userInfo().username, home, config });
  const identities = new Identities(operator, process.env.SSH_AUTH_SOCK, options.identity);
  const sessions: SshSession[] = [];
  for (const stop of route) {
    const session = await openSession({
      address: stop.address,
      ...hostTrust(stop, options, operator),
      authenticate: identities.forLoginAt(stop),
      refusalRemedy: 'Check the user’s name, and load its key with `ssh-add` or name it with --identity.',
      pingMs: PING_MS,
      through: sessions.at(-1),
      signal,
    });
    sessions.push(session);
    const detail = `logged in to ${sshAddressText(stop.address)}, with host key ${fingerprintOf(session.hop.hostKey)}`;
    operator.tell({ step: 'ssh', status: 'ok', detail });
  }
  return sessions;
}
