import { once } from 'node:events';
import { text } from 'node:stream/consumers';
import type { ClientChannel } from 'ssh2';
import { EdgetideError } from '../../../lib/model/errors.ts';
import type { SshSession } from '../../../lib/support/ssh-session.ts';

// Not the user's own PATH: what is found on it is run as root.
const PREAMBLE =
  'set -eu; umask 022; export LC_ALL=C PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin';
// A login script may print a greeting before our output.
const OUTPUT_BEGINS = '--edgetide--';

export function quoted(word: string): string {
  return `'${word.replaceAll("'", `'\\''`)}'`;
}

/** A script in which every interpolated value is one word, and every list as many words as it has. */
export function sh(parts: TemplateStringsArray, ...values: (string | readonly string[])[]): string {
  return String.raw(parts, ...values.map((value) => [value].flat().map(quoted).join(' ')));
}

export interface Outcome {
  code: number;
  stdout: string;
  stderr: string;
}

/** What goes before a command, and before its input, to run it as another user. */
export interface Elevation {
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

  async attempt(script: string): Promise<Outcome> {
    // The braces make the shell read it all first, so a script that is cut short does nothing.
    const outcome = await this.exec('sh', `{ ${PREAMBLE}; echo ${OUTPUT_BEGINS}\n${script}\n} </dev/null\n`);
    const start = outcome.stdout.indexOf(`${OUTPUT_BEGINS}\n`);
    if (start < 0) throw this.failure('run a command', { ...outcome, stderr: outcome.stderr || outcome.stdout });
    return { ...outcome, stdout: outcome.stdout.slice(start + OUTPUT_BEGINS.length).trim() };
  }

  /** `purpose` follows "Cannot" if it fails. */
  async run(purpose: string, script: string): Promise<string> {
    const outcome = await this.attempt(script);
    if (outcome.code !== 0) throw this.failure(purpose, outcome);
    return outcome.stdout;
  }

  /** Through `cat`, since small hosts often have no SFTP server. */
  async upload(path: string, content: Buffer): Promise<void> {
    const outcome = await this.exec(sh`sh -c 'umask 022; cat > "$0"' ${path}`, content);
    if (outcome.code !== 0) throw this.failure(`write ${path}`, outcome);
  }

  async exec(command: string, input: string | Buffer = ''): Promise<Outcome> {
    const channel = await new Promise<ClientChannel>((resolve, reject) => {
      this.session.client.exec(this.#elevation.command + command, (error, opened) =>
        error ? reject(error) : resolve(opened),
      );
    }).catch(() => Promise.reject(this.#lost()));
    channel.end(Buffer.concat([Buffer.from(this.#elevation.input), Buffer.from(input)]));
    const [[code], stdout, stderr] = await Promise.all([
      once(channel, 'close'),
      readAll(channel),
      text(channel.stderr),
    ]);
    if (code === undefined) throw this.#lost();
    return { code: code ?? -1, stdout, stderr };
  }

  failure(purpose: string, { code, stderr }: Outcome): EdgetideError {
    const cause = stderr.trim().split('\n').slice(-8).join('\n').replace(/\.$/, '') || `exit code ${code}`;
    const problem = `Cannot ${purpose} on ${this.session.hop.host}: ${cause}.`;
    return new EdgetideError('unavailable', problem, 'Mend that, and run `edgetide host add` again.');
  }

  #lost(): EdgetideError {
    const problem = `The SSH connection to ${this.session.hop.host} was lost, or allows no commands.`;
    return new EdgetideError('unavailable', problem, 'Check that `ssh` works, and run `edgetide host add` again.');
  }
}

/** Not by iterating, which would close the channel at the end of its output, before its exit code has come. */
async function readAll(channel: ClientChannel): Promise<string> {
  const chunks: Buffer[] = [];
  await once(
    channel.on('data', (chunk: Buffer) => chunks.push(chunk)),
    'end',
  );
  return Buffer.concat(chunks).toString();
}
