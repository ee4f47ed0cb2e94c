import { type ChildProcessWithoutNullStreams, spawn } from 'node:child_process';

// Its input ends when this process does, however that comes about, and no exit handler runs after a SIGKILL.
const WATCHDOG = 'read -r _; kill -s KILL -- "-$1"';

export interface ProcessGroup {
  child: ChildProcessWithoutNullStreams;
  /** Ends the child and whatever it has started. */
  kill(): void;
}

/** Starts a program, with no shell, in a group that outlives neither the program nor this process. */
export function startGroup([program = '', ...args]: readonly string[], cwd: string | undefined): ProcessGroup {
  // Edgetide's own variables may hold its token.
  const inherited = Object.entries(process.env).filter(([name]) => !name.startsWith('EDGETIDE_'));
  const env = { PYTHONUNBUFFERED: '1', ...Object.fromEntries(inherited) };
  const child = spawn(program, args, { cwd, env, detached: true });
  const { pid } = child;
  if (pid === undefined) return { child, kill: () => undefined };

  const watchdog = spawn('/bin/sh', ['-c', WATCHDOG, 'edgetide-watchdog', String(pid)], {
    cwd: '/',
    env: {},
    detached: true,
    stdio: ['pipe', 'ignore', 'ignore'],
  }).on('error', () => undefined);
  let isKilled = false;
  const kill = (): void => {
    // Once the group is empty, its number may go to another.
    if (isKilled) return;
    isKilled = true;
    try {
      process.kill(-pid, 'SIGKILL');
    } catch {
      child.kill('SIGKILL');
    }
    watchdog.kill('SIGKILL');
  };
  child.on('exit', kill);
  return { child, kill };
}
