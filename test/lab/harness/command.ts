import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { text } from 'node:stream/consumers';

export interface RunOptions {
  /** Added to this process's environment. */
  env?: NodeJS.ProcessEnv;
  input?: string | Buffer;
  /** Milliseconds, after which the command is killed and the call rejects. Two minutes by default. */
  timeout?: number;
}

export interface RunResult {
  /** -1 if a signal ended the command. */
  code: number;
  stdout: string;
  stderr: string;
}

/** A non-zero exit is a result, not an error. */
export async function run(command: string, args: string[], options: RunOptions = {}): Promise<RunResult> {
  const { env, input, timeout = 120_000 } = options;
  const child = spawn(command, args, { env: { ...process.env, ...env } });
  // A command is free to exit without reading its input.
  child.stdin.on('error', () => {}).end(input);

  const overdue = Promise.withResolvers<never>();
  const timer = setTimeout(() => {
    child.kill('SIGKILL');
    overdue.reject(new Error(`\`${command} ${args.join(' ')}\` did not finish within ${timeout} ms.`));
  }, timeout);
  try {
    const finished = Promise.all([once(child, 'close'), text(child.stdout), text(child.stderr)]);
    const [[code], stdout, stderr] = await Promise.race([finished, overdue.promise]);
    return { code: code ?? -1, stdout, stderr };
  } finally {
    clearTimeout(timer);
  }
}

/** The trimmed output of a command that has to succeed. */
export async function outputOf(command: string, args: string[], options?: RunOptions): Promise<string> {
  const { code, stdout, stderr } = await run(command, args, options);
  if (code !== 0) throw new Error(`\`${command} ${args.join(' ')}\` exited with ${code}: ${(stderr || stdout).trim()}`);
  return stdout.trim();
}

export function hasExited(child: ChildProcess): boolean {
  return child.exitCode !== null || child.signalCode !== null;
}

/** Like `Promise.all`, but a failure waits for the rest, so that clean-up never races with set-up. */
export async function allFinished<T extends readonly unknown[] | []>(
  tasks: T,
): Promise<{ -readonly [K in keyof T]: Awaited<T[K]> }> {
  await Promise.allSettled(tasks);
  return Promise.all(tasks);
}
