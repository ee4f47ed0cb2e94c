import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdir, mkdtemp, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { basename, join } from 'node:path';
import { outputOf } from './command.ts';
import { type Machine, machineAt } from './machine.ts';
import { requirePrograms, requireRoot } from './requirements.ts';

/** Scratch space, network namespaces and a cgroup, all named for this run and all removed together. */
export interface Sandbox {
  dir: string;
  /** The parent for containers' cgroups. */
  cgroup: string;
  /** A new namespace with only loopback. `address` is what it will be known by once it is wired. */
  addMachine(name: string, address?: string): Promise<Machine>;
  close(): Promise<void>;
}

export async function startSandbox(): Promise<Sandbox> {
  requireRoot();
  requirePrograms('ip', 'nsenter', 'umount', 'unshare');
  const dir = await mkdtemp(join(tmpdir(), 'edgetide-lab-'));
  const namespaces = join(dir, 'netns');
  const cgroup = `/${basename(dir)}`;

  // The janitor starts when its input closes, which happens however this process ends, even by SIGKILL.
  // It is detached so that Ctrl-C does not reach it.
  const janitor = spawn(process.execPath, [join(import.meta.dirname, 'janitor.ts'), dir, namespaces, cgroup], {
    detached: true,
    stdio: ['pipe', 'ignore', 'inherit'],
  });
  const swept = once(janitor, 'exit');
  await mkdir(namespaces);

  return {
    dir,
    cgroup,
    async addMachine(name, address = '127.0.0.1') {
      const machine = machineAt({ name, address, netns: join(namespaces, name), dir: join(dir, name) });
      await mkdir(machine.dir);
      await writeFile(machine.netns, '');
      await outputOf('unshare', [`--net=${machine.netns}`, 'ip', 'link', 'set', 'lo', 'up']);
      return machine;
    },
    async close() {
      janitor.stdin.destroy();
      const [code] = await swept;
      if (code !== 0) throw new Error(`The lab in ${dir} was not fully removed. The reason is on standard error.`);
    },
  };
}
