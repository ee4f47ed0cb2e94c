import { readFileSync } from 'node:fs';
import { mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { sh } from '../../../cli/provision/ssh/shell.ts';
import { until } from '../../support/until.ts';
import { outputOf } from './command.ts';
import { isListening, startDaemon } from './daemon.ts';
import type { DockerHost } from './docker-host.ts';
import { pathOf, requirePrograms } from './requirements.ts';

export const SUDO_PASSWORD = `it's a "$ecret"`;

export interface SshHostOptions {
  /** Without Node.js. */
  bare?: boolean;
  /** The user `admin` needs SUDO_PASSWORD for sudo. */
  sudoPassword?: boolean;
}

export interface SshHost extends DockerHost {
  /** Runs a script as root, on the host's own files. Rejects on failure; gives the trimmed output. */
  shell(script: string): Promise<string>;
  /** As in known_hosts: `type base64`. */
  hostKey(type?: 'ed25519' | 'ecdsa' | 'rsa'): string;
  agentPid(): Promise<number>;
  /** By SIGKILL. Without systemd it stays dead. */
  killAgent(): Promise<void>;
  /** Resolves once it listens. */
  startAgent(): Promise<void>;
}

/** Gives a Docker host files of its own, with the users `root` and `admin`, who both take `userKey`. Starts no sshd. */
export async function prepareSshHost(host: DockerHost, userKey: string, options: SshHostOptions): Promise<SshHost> {
  requirePrograms('sshd', 'ssh-keygen', 'sudo', 'haproxy', 'nft');
  const shell = (script: string): Promise<string> =>
    host.output('nsenter', [`--mount=${host.mounts}`, 'env', '-i', `PATH=${SYSTEM_PATH}`, 'sh', '-ec', script]);
  await mkdir(join(host.dir, 'ssh'));
  await writeFile(join(host.dir, 'ssh', 'sshd_config'), sshdConfig(host));
  await makeHostKeys(host);
  await shell(privateFiles(host, options));
  await shell(accounts(host, userKey, options));

  const agentPid = async (): Promise<number> => Number(await shell('cat /var/lib/edgetide-agent/agent.pid'));
  return {
    ...host,
    shell,
    hostKey: (type = 'ed25519') => readFileSync(join(host.dir, 'ssh', `${type}.pub`), 'utf8').trim(),
    agentPid,
    async killAgent() {
      const pid = await agentPid();
      process.kill(pid, 'SIGKILL');
      await until('the agent is dead', async () => (await shell(`cat /proc/${pid}/cmdline || true`)) === '');
    },
    startAgent: async () => void (await shell('/opt/edgetide/control start')),
  };
}

/** sshd reads its keys for each connection, so new ones take effect without a restart. */
export async function makeHostKeys(host: DockerHost): Promise<void> {
  for (const type of ['ed25519', 'ecdsa', 'rsa']) {
    const args = ['-q', '-t', type, ...(type === 'rsa' ? ['-b', '2048'] : []), '-N', '', '-C', ''];
    await outputOf('ssh-keygen', [...args, '-f', join(host.dir, 'ssh', type)], { input: 'y\n' });
  }
}

export function sshdCommand(host: DockerHost): string[] {
  return [pathOf('sshd'), '-D', '-e', '-f', join(host.dir, 'ssh', 'sshd_config')];
}

export async function startSshd(host: SshHost): Promise<void> {
  const named = ['unshare', '--uts', 'sh', '-c', 'hostname "$0" && exec "$@"', host.name];
  await startDaemon(host, {
    name: 'sshd',
    command: ['nsenter', `--mount=${host.mounts}`, ...named, ...sshdCommand(host)],
    isReady: () => isListening(host, host.address, 22),
  });
}

const SYSTEM_PATH = '/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin';

// In Docker's own mount namespace, so that a path means the same to the agent and to Docker.
function privateFiles({ dir, socket }: DockerHost, { bare }: SshHostOptions): string {
  const node = sh`touch /usr/local/bin/node; mount --bind -o ro ${process.execPath} /usr/local/bin/node`;
  return `${sh`[ "$(readlink /proc/self/ns/mnt)" != "$(readlink /proc/${String(process.pid)}/ns/mnt)" ]
    for top in etc opt usr var; do
      layer=${dir}/files/$top
      mkdir -p "$layer/upper" "$layer/work"
      mount -t overlay overlay -o "lowerdir=/$top,upperdir=$layer/upper,workdir=$layer/work" "/$top"
    done
    mount --bind ${dir}/etc /etc/docker
    ln -sf ${socket} /run/docker.sock
    mkdir -p /run/sshd
    rm -rf /opt/edgetide /var/lib/edgetide-agent /usr/bin/node /usr/local/bin/node`}
    ${bare ? '' : node}
    mount -t tmpfs -o mode=755 tmpfs /home
    mount -t tmpfs -o mode=700 tmpfs /root`;
}

function accounts({ name }: DockerHost, userKey: string, { sudoPassword }: SshHostOptions): string {
  return sh`echo 127.0.1.1 ${name} >> /etc/hosts
    id admin >/dev/null 2>&1 || useradd --no-user-group --shell /bin/sh admin
    usermod --home /home/admin admin
    printf '%s\n' admin:${SUDO_PASSWORD} root:${SUDO_PASSWORD} | chpasswd --crypt-method SHA512
    echo ${`admin ALL=(ALL) ${sudoPassword ? '' : 'NOPASSWD:'} ALL`} > /etc/sudoers.d/admin
    for home in /root /home/admin; do mkdir -p $home/.ssh; echo ${userKey} > $home/.ssh/authorized_keys; done
    chown -R admin /home/admin`;
}

function sshdConfig({ address, dir }: DockerHost): string {
  const keys = ['ed25519', 'ecdsa', 'rsa'].map((type) => `HostKey ${join(dir, 'ssh', type)}`);
  const rest = ['PidFile none', 'UsePAM no', 'PasswordAuthentication no', 'KbdInteractiveAuthentication no'];
  return `${[`ListenAddress ${address}`, ...keys, ...rest].join('\n')}\n`;
}
