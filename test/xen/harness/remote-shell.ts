import { randomUUID } from 'node:crypto';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { hasExited } from '../../lab/harness/command.ts';
import { startDaemon } from '../../lab/harness/daemon.ts';
import type { Machine } from '../../lab/harness/machine.ts';

export type RemoteShell = Pick<Machine, 'run' | 'output' | 'spawn'>;

export function quote(word: string): string {
  return `'${word.replaceAll("'", `'\\''`)}'`;
}

/** Runs commands at `address` over one ssh connection from `machine`: a handshake takes seconds under emulation. */
export async function connect(machine: Machine, address: string, key: string): Promise<RemoteShell> {
  const socket = join(machine.dir, 'ssh.sock');
  const settings = [
    ...['BatchMode=yes', 'LogLevel=ERROR', 'IdentitiesOnly=yes', 'KexAlgorithms=curve25519-sha256'],
    ...['StrictHostKeyChecking=no', 'UserKnownHostsFile=/dev/null'],
  ];
  const flags = ['-F', 'none', '-i', key, '-S', socket, ...settings.flatMap((setting) => ['-o', setting])];
  const ssh = (line: string): string[] => [...flags, `root@${address}`, line];
  await startDaemon(machine, {
    name: 'ssh',
    command: ['ssh', ...flags, '-M', '-N', `root@${address}`],
    isReady: () => existsSync(socket),
  });

  return {
    run: (command, args, { env, ...options } = {}) => machine.run('ssh', ssh(commandLine(command, args, env)), options),
    async output(command, args, options) {
      const { code, stdout, stderr } = await this.run(command, args, options);
      if (code === 0) return stdout.trim();
      throw new Error(`\`${command} ${args.join(' ')}\` on ${address} exited with ${code}: ${stderr || stdout}`.trim());
    },
    spawn(command, args, { env, cwd, ...options } = {}) {
      const pidFile = `/run/commands/${randomUUID()}`;
      const start = `echo $$ >${pidFile}; cd ${quote(String(cwd ?? '.'))} && ${commandLine(command, args, env)}`;
      const child = machine.spawn('ssh', ssh(start), options);
      // A signal to ssh would leave the command running.
      child.kill = (signal = 'SIGTERM') => {
        if (hasExited(child)) return false;
        const name = String(signal).replace(/^SIG/, '');
        const kill = `[ -s ${pidFile} ] || sleep 5; read pid <${pidFile} && kill -${name} $pid`;
        machine.spawn('ssh', ssh(kill), { stdio: 'ignore' });
        return true;
      };
      return child;
    },
  };
}

function commandLine(command: string, args: string[], env: NodeJS.ProcessEnv = {}): string {
  const variables = Object.entries(env).filter(([, value]) => value !== undefined);
  const exports = variables.map(([name, value]) => `export ${quote(`${name}=${value}`)}; `);
  return `${exports.join('')}exec ${[command, ...args].map(quote).join(' ')}`;
}
