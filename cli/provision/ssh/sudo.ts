import { EdgetideError } from '../../../lib/model/errors.ts';
import { sshAddressText } from '../../../lib/model/ssh.ts';
import type { Operator } from '../operator.ts';
import { Shell } from './shell.ts';

/** The same connection, as root. */
export async function becomeRoot(user: Shell, password: string | undefined, operator: Operator): Promise<Shell> {
  const { session } = user;
  const who = sshAddressText(session.hop);
  const found = await user.run('look for sudo', 'id -u; command -v sudo || true');
  const [uid, sudo] = found.split('\n');
  if (uid === '0') return user;
  if (!sudo) {
    throw new EdgetideError('unauthorized', `${who} is not root, and has no sudo.`, 'Log in as root, or install sudo.');
  }

  // -k ignores a remembered password, so that sudo either always reads one or never does.
  const unasked = new Shell(session, { command: 'sudo -k -n ', input: '' });
  if ((await unasked.exec('sh -c :')).code === 0) {
    operator.tell({ step: 'sudo', status: 'ok', detail: 'needs no password' });
    return unasked;
  }
  const secret = password ?? (await operator.askSecret(`sudo password for ${who}: `));
  if (!secret || /[\r\n]/.test(secret)) {
    const remedy = 'Run this on a terminal, or pipe it in as one line with --sudo-password-stdin.';
    throw new EdgetideError('unauthorized', `sudo needs a password for ${who}.`, remedy);
  }
  // sudo reads its input up to the first newline, and leaves the rest for the command.
  const root = new Shell(session, { command: `sudo -k -S -p '' `, input: `${secret}\n` });
  const { code, stderr } = await root.exec('sh -c :');
  if (code !== 0) {
    const problem = `sudo refused ${who}: ${stderr.trim().split('\n').at(-1)?.replace(/\.$/, '')}.`;
    throw new EdgetideError('unauthorized', problem, 'Check the password, and that this user may run any command.');
  }
  operator.tell({ step: 'sudo', status: 'ok', detail: 'took the password' });
  return root;
}
