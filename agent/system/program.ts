import { type ExecFileException, execFile } from 'node:child_process';
import { existsSync } from 'node:fs';
import { delimiter, resolve } from 'node:path';
import { promisify } from 'node:util';
import { EdgetideError } from '../../lib/model/errors.ts';

const DEBIAN_PACKAGES = {
  virsh: 'libvirt-clients',
  haproxy: 'haproxy',
  ip: 'iproute2',
  tc: 'iproute2',
  nft: 'nftables',
  ping: 'iputils-ping',
  xl: 'xen-utils-common',
  'xenstore-read': 'xenstore-utils',
  'xenstore-write': 'xenstore-utils',
};
type Program = keyof typeof DEBIAN_PACKAGES;

// A host under emulation or heavy load can take a minute to create a domain, and seconds to answer anything.
export const LIMIT_MS = { usual: 30_000, lengthy: 180_000 } as const;

/** Programs' output is parsed, so it must not be translated. */
export const PLAIN_ENV = { ...process.env, LC_ALL: 'C', PATH: `${process.env.PATH}:/usr/sbin:/sbin` };

/** Runs one of the host's programs, with no shell. A failure's message is what the program complained of. */
export async function runProgram(
  program: Program,
  args: string[],
  timeout: number = LIMIT_MS.usual,
  input = '',
): Promise<string> {
  const options = { env: PLAIN_ENV, timeout, killSignal: 'SIGKILL', maxBuffer: 2 ** 25 } as const;
  const running = promisify(execFile)(program, args, options);
  running.child.stdin?.on('error', () => undefined).end(input);
  const { stdout } = await running.catch(({ code, killed, stderr }: ExecFileException) => {
    if (code === 'ENOENT') throw missing(program, `The program ${program} is missing.`);
    const complaint = (stderr ?? '')
      .trim()
      .replace(/^error: /gm, '')
      .replaceAll('\n', ': ');
    throw new Error(killed ? `${program} gave no answer in time` : complaint || `${program} failed`);
  });
  return stdout;
}

/** Returns the program's whole path, or undefined if it is not on the PATH. */
export function findProgram(program: string): string | undefined {
  return PLAIN_ENV.PATH.split(delimiter)
    .map((folder) => resolve(folder, program))
    .find((path) => existsSync(path));
}

/** For `doctor`: returns the program's path, or throws. */
export function checkProgram(program: Program, neededFor: string): string {
  const path = findProgram(program);
  if (path !== undefined) return path;
  throw missing(program, `${program} is missing, which ${neededFor} needs.`);
}

function missing(program: Program, problem: string): EdgetideError {
  return new EdgetideError('unavailable', problem, `Install it; on Debian it is in ${DEBIAN_PACKAGES[program]}.`);
}

/** Runs many `ip` commands in one process. A command that fails does not hold up the rest, but makes this reject. */
export async function runIpBatch(commands: readonly string[]): Promise<void> {
  await runProgram('ip', ['-force', '-batch', '-'], LIMIT_MS.usual, `${commands.join('\n')}\n`);
}

/** One entry in the output of `ip -json address`. */
export interface Interface {
  ifname: string;
  flags: string[];
  mtu: number;
  master?: string;
  linkinfo?: { info_kind?: string };
  addr_info?: { family: string; local: string; prefixlen: number; scope: string }[];
}

export async function listInterfaces(...selector: string[]): Promise<Interface[]> {
  return JSON.parse(await runProgram('ip', ['-json', '-details', 'address', 'show', ...selector]));
}
