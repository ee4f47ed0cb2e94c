import type { ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, openSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { hasExited } from './command.ts';
import type { Machine } from './machine.ts';

const START_LIMIT_MS = 60_000;

export interface Daemon {
  /** Its log is `<name>.log` in the machine's directory. */
  name: string;
  command: string[];
  isReady(): boolean | Promise<boolean>;
}

const started = new Map<string, { daemon: Daemon; child: ChildProcess }>();

/** Resolves once the daemon is ready; otherwise rejects with the end of its log. */
export async function startDaemon(machine: Machine, daemon: Daemon): Promise<ChildProcess> {
  const { name, command, isReady } = daemon;
  const logPath = join(machine.dir, `${name}.log`);
  const log = openSync(logPath, 'w');
  // A bare environment keeps the user's proxy and Docker settings out.
  const child = machine.spawn('env', ['-i', `PATH=${process.env.PATH}`, ...command], { stdio: ['ignore', log, log] });
  closeSync(log);
  started.set(logPath, { daemon, child });

  const deadline = performance.now() + START_LIMIT_MS;
  while (!(await isReady())) {
    if (hasExited(child) || performance.now() > deadline) {
      const fate = hasExited(child) ? 'exited' : `was not ready after ${START_LIMIT_MS / 1000} s`;
      const tail = readFileSync(logPath, 'utf8').trim().split('\n').slice(-15).join('\n');
      throw new Error(`${name} on ${machine.name} ${fate}. Its log ends:\n${tail}`);
    }
    await setTimeout(50);
  }
  return child;
}

/** By SIGKILL. Resolves to the function that starts it again. */
export async function killDaemon(machine: Machine, name: string): Promise<() => Promise<ChildProcess>> {
  const found = started.get(join(machine.dir, `${name}.log`));
  if (!found) throw new Error(`No ${name} was started on ${machine.name}.`);
  const { daemon, child } = found;
  child.kill('SIGKILL');
  await once(child, 'exit');
  return () => startDaemon(machine, daemon);
}

export async function isListening(machine: Machine, address: string, port: number): Promise<boolean> {
  return (await machine.output('ss', ['--no-header', '--listening', '--tcp', 'src', `${address}:${port}`])) !== '';
}
