import { createInterface } from 'node:readline/promises';
import { Writable } from 'node:stream';
import { text } from 'node:stream/consumers';
import { EdgetideError } from '../../lib/model/errors.ts';

/** Asks on the terminal, or takes what is piped in if --password-stdin was given. Empty if nothing was. */
export async function readPassword({ passwordStdin }: { passwordStdin?: boolean }): Promise<string> {
  if (process.stdin.isTTY) return askUnseen('Password: ');
  if (passwordStdin) return (await text(process.stdin)).replace(/\r?\n$/, '');
  const problem = 'There is no terminal to ask for the password on.';
  throw new EdgetideError('invalid', problem, 'Pipe it in, and add --password-stdin.');
}

/** Reads one line from the terminal without showing it. Empty if the user gives up. */
export async function askUnseen(prompt: string): Promise<string> {
  const nowhere = new Writable({ write: (_chunk, _encoding, done) => done() });
  const terminal = createInterface({ input: process.stdin, output: nowhere, terminal: true });
  process.stderr.write(prompt);
  // Ctrl-C and Ctrl-D close it without a line.
  const line = await new Promise<string>((resolve) => terminal.on('line', resolve).on('close', () => resolve('')));
  terminal.close();
  process.stderr.write('\n');
  return line;
}
