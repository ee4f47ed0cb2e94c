import { createInterface } from 'node:readline';
import { Writable } from 'node:stream';
import { text } from 'node:stream/consumers';
import { EdgetideError } from '../../lib/model/errors.ts';

/** Reads one line from the terminal. Returns an empty one after Ctrl-C or Ctrl-D. */
async function ask(prompt: string, { isHidden = false } = {}): Promise<string> {
  const output = isHidden ? new Writable({ write: (_chunk, _encoding, done) => done() }) : process.stderr;
  const terminal = createInterface({ input: process.stdin, output, terminal: isHidden || undefined });
  if (isHidden) process.stderr.write(prompt);
  const line = await new Promise<string>((done) => terminal.on('close', () => done('')).question(prompt, done));
  terminal.close();
  if (isHidden) process.stderr.write('\n');
  return line;
}

/** Reads one line from the terminal without showing it. */
export function askUnseen(prompt: string): Promise<string> {
  return ask(prompt, { isHidden: true });
}

/** Reads all of standard input, without its last line end. */
export async function readPipedLine(): Promise<string> {
  return (await text(process.stdin)).replace(/\r?\n$/, '');
}

/** Asks on the terminal, or reads standard input if --password-stdin was given. */
export async function readPassword({ passwordStdin }: { passwordStdin?: boolean }): Promise<string> {
  if (process.stdin.isTTY) return askUnseen('Password: ');
  if (passwordStdin) return readPipedLine();
  const problem = 'There is no terminal to ask for the password on.';
  throw new EdgetideError('invalid', problem, 'Pipe it in, and add --password-stdin.');
}

/** Returns the answer to a yes-or-no question, or undefined if there is no terminal. */
export async function confirm(question: string): Promise<boolean | undefined> {
  return process.stdin.isTTY ? /^y(es)?$/i.test((await ask(`${question} [y/N] `)).trim()) : undefined;
}

/** Throws unless --yes was given, or someone at the terminal agrees to the `consequence`. */
export async function confirmOrRefuse(options: { yes?: boolean }, consequence: string): Promise<void> {
  if (options.yes) return;
  const agrees = await confirm(`${consequence} Go on?`);
  if (agrees === false) throw new EdgetideError('conflict', 'Nothing was changed.', 'Run it again when you are ready.');
  if (!agrees) throw new EdgetideError('conflict', consequence, 'Nothing was changed. To go on, add --yes.');
}
