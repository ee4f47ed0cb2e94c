import { type ChildProcess, type SpawnOptions, spawn } from 'node:child_process';
import { outputOf, type RunOptions, type RunResult, run } from './command.ts';

/** A network namespace. It shares everything else, files and process ids included, with the test. */
export interface Machine {
  name: string;
  address: string;
  /** The path for `nsenter --net=`. */
  netns: string;
  /** This machine's scratch directory. */
  dir: string;
  run(command: string, args: string[], options?: RunOptions): Promise<RunResult>;
  /** Like `run`, but rejects on a non-zero exit and gives the trimmed output. */
  output(command: string, args: string[], options?: RunOptions): Promise<string>;
  /** The pid is the command's own. `env` is added to this process's. Closing the lab ends the command. */
  spawn(command: string, args: string[], options?: SpawnOptions): ChildProcess;
}

export function machineAt(place: Pick<Machine, 'name' | 'address' | 'netns' | 'dir'>): Machine {
  // Not `ip netns exec`: it remounts /sys, which hides the cgroups.
  const inside = (command: string, args: string[]): string[] => [`--net=${place.netns}`, '--', command, ...args];
  return {
    ...place,
    run: (command, args, options) => run('nsenter', inside(command, args), options),
    output: (command, args, options) => outputOf('nsenter', inside(command, args), options),
    spawn: (command, args, options) =>
      spawn('nsenter', inside(command, args), { ...options, env: { ...process.env, ...options?.env } }),
  };
}
