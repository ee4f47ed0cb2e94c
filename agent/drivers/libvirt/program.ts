import { execFile } from 'node:child_process';
import { codeOf, EdgetideError } from '../../../model/errors.ts';

const DEBIAN_PACKAGES = { virsh: 'libvirt-clients', ip: 'iproute2', 'xenstore-write': 'xenstore-utils' };
// Generous, since a host under emulation or heavy load can take most of a minute to create a domain.
const LIMIT_MS = 180_000;

/** Their output is parsed, so it must not be translated. */
export const PLAIN_ENV: NodeJS.ProcessEnv = {
  ...process.env,
  LC_ALL: 'C',
  PATH: `${process.env.PATH}:/usr/sbin:/sbin`,
};

/** Runs one of the host's programs, with no shell. A failure's message is what the program complained of. */
export function runProgram(program: keyof typeof DEBIAN_PACKAGES, args: string[]): Promise<string> {
  return new Promise((resolve, reject) => {
    const options = { env: PLAIN_ENV, timeout: LIMIT_MS, killSignal: 'SIGKILL' } as const;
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
