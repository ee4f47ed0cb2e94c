import { once } from 'node:events';
import { text } from 'node:stream/consumers';
import type { ClientChannel } from 'ssh2';
import { EdgetideError } from '../../../lib/model/errors.ts';
import { sshAddressText } from '../../../lib/model/ssh.ts';
import type { SshSession } from '../../../lib/support/ssh-session.ts';
import type { Operator } from '../operator.ts';

// The user's own PATH is not used, since what is found on it runs as root.
const PREAMBLE =
  'set -eu; umask 022; export LC_ALL=C PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin';
// A login script may print a greeting before our output.
const OUTPUT_BEGINS = '--edgetide--';

/** A script in which every interpolated value is one word, and every list as many words as it has. */
export function sh(parts: TemplateStringsArray, ...values: (string | readonly string[])[]): string {
  const quoted = (word: string): string => `'${word.replaceAll("'", `'\\''`)}'`;
  return String.raw(parts, ...values.map((value) => [value].flat().map(quoted).join(' ')));
}

interface ScriptResult {
  code: number;
  stdout: string;
  stderr: string;
}

/** The prefixes, of a command and of its input, that run it as another user. */
interface Elevation {
  command: string;
  input: string;
}

/** Runs scripts on a host. They travel on standard input, so they are in no process list and suit any login shell. */
export class Shell {
  readonly session: SshSession;
  readonly #elevation: Elevation;

  constructor(session: SshSession, elevation: Elevation = { command: '', input: '' }) {
    this.session = session;
    this.#elevation = elevation;
  }

  async attempt(script: string): Promise<ScriptResult> {
    // The braces make the shell read it all first, so a script that is cut short does nothing.
    const result = await this.exec('sh', `{ ${PREAMBLE}; echo ${OUTPUT_BEGINS}\n${script}\n} </dev/null\n`);
    const start = result.stdout.indexOf(`${OUTPUT_BEGINS}\n`);
    if (start < 0) throw this.failure('run a command', { ...result, stderr: result.stderr || result.stdout });
    return { ...result, stdout: result.stdout.slice(start + OUTPUT_BEGINS.length).trim() };
  }

  /** Returns the script's output, or throws "Cannot `purpose` on HOST". */
  async run(purpose: string, script: string): Promise<string> {
    const result = await this.attempt(script);
    if (result.code !== 0) throw this.failure(purpose, result);
    return result.stdout;
  }

  /** Writes a file through `cat`, since small hosts often have no SFTP server. */
  async upload(path: string, content: Buffer): Promise<void> {
    const result = await this.exec(sh`sh -c 'umask 022; cat > "$0"' ${path}`, content);
    if (result.code !== 0) throw this.failure(`write ${path}`, result);
  }

  async exec(command: string, input: string | Buffer = ''): Promise<ScriptResult> {
    const channel = await new Promise<ClientChannel>((resolve, reject) => {
      this.session.client.exec(this.#elevation.command + command, (error, opened) =>
        error ? reject(error) : resolve(opened),
      );
    }).catch(() => Promise.reject(this.#lost()));
    channel.end(Buffer.concat([Buffer.from(this.#elevation.input), Buffer.from(input)]));
    const closed = once(channel, 'close');
    const [[code], stdout, stderr] = await Promise.all([closed, readAll(channel), text(channel.stderr)]);
    if (code === undefined) throw this.#lost();
    return { code: code ?? -1, stdout, stderr };
  }

  failure(purpose: string, { code, stderr }: ScriptResult): EdgetideError {
    const cause = stderr.trim().split('\n').slice(-8).join('\n').replace(/\.$/, '') || `exit code ${code}`;
    const problem = `Cannot ${purpose} on ${this.session.hop.host}: ${cause}.`;
    return new EdgetideError('unavailable', problem, 'Mend that, and run `edgetide host add` again.');
  }

  #lost(): EdgetideError {
    const problem = `The SSH connection to ${this.session.hop.host} was lost, or allows no commands.`;
    return new EdgetideError('unavailable', problem, 'Check that `ssh` works, and run `edgetide host add` again.');
  }
}

/** Reads by events, since iterating would close the channel before its exit code has arrived. */
async function readAll(channel: ClientChannel): Promise<string> {
  const chunks: Buffer[] = [];
  channel.on('data', (chunk: Buffer) => chunks.push(chunk));
  await once(channel, 'end');
  return Buffer.concat(chunks).toString();
}

/** Returns a shell on the same connection that runs as root, through sudo if need be. */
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
  const passwordless = new Shell(session, { command: 'sudo -k -n ', input: '' });
  if ((await passwordless.exec('sh -c :')).code === 0) {
    operator.tell({ step: 'sudo', status: 'ok', detail: 'needs no password' });
    return passwordless;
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
