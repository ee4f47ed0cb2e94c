import { execFile } from 'node:child_process';
import { codeOf, EdgetideError } from '../../lib/model/errors.ts';

const DEBIAN_PACKAGES = {
  virsh: 'libvirt-clients',
  haproxy: 'haproxy',
  ip: 'iproute2',
  tc: 'iproute2',
  nft: 'nftables',
  xl: 'xen-utils-common',
  'xenstore-read': 'xenstore-utils',
  'xenstore-write': 'xenstore-utils',
};
// A host under emulation or heavy load can take a minute to create a domain, and seconds to answer anything.
export const LIMIT_MS = { usual: 30_000, lengthy: 180_000 } as const;

/** Their output is parsed, so it must not be translated. */
export const PLAIN_ENV: NodeJS.ProcessEnv = {
  ...process.env,
  LC_ALL: 'C',
  PATH: `${process.env.PATH}:/usr/sbin:/sbin`,
};

/** Runs one of the host's programs, with no shell. A failure's message is what the program complained of. */
export function runProgram(
  program: keyof typeof DEBIAN_PACKAGES,
  args: string[],
  timeout: number = LIMIT_MS.usual,
): Promise<string> {
  return new Promise((resolve, reject) => {
    const options = { env: PLAIN_ENV, timeout, killSignal: 'SIGKILL', maxBuffer: 2 ** 25 } as const;
    execFile(program, args, options, (error, stdout, stderr) => {
      if (!error) return resolve(stdout);
      if (codeOf(error) === 'ENOENT') {
        const remedy = `Install it; on Debian it is in ${DEBIAN_PACKAGES[program]}.`;
        return reject(new EdgetideError('unavailable', `The program ${program} is missing.`, remedy));
      }
      const complaint = stderr
        .trim()
        .split('\n')
        .map((line) => line.replace(/^error: /, ''));
      return reject(
        new Error(error.killed ? `${program} gave no answer in time` : complaint.join(': ') || `${program} failed`),
      );
    }).stdin?.end();
  });
}
