import { spawn } from 'node:child_process';
import { outputOf, run } from './command.ts';
import type { Machine } from './machine.ts';

/** This machine's own loopback, for a daemon that needs no namespace. The test must stop what it starts there. */
export function loopbackMachine(dir: string): Machine {
  return {
    name: 'loopback',
    address: '127.0.0.1',
    netns: '/proc/self/ns/net',
    dir,
    run,
    output: outputOf,
    spawn: (command, args, options) => spawn(command, args, { ...options, env: { ...process.env, ...options?.env } }),
  };
}
