/** A program that waits for its input to close, then removes one sandbox. It needs no help from what it removes. */
import { existsSync, readdirSync, readFileSync, rmdirSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { text } from 'node:stream/consumers';
import { setTimeout } from 'node:timers/promises';
import { run } from './command.ts';

const CGROUP_ROOT = '/sys/fs/cgroup';
const PATIENCE_MS = 60_000;

const [dir = '', namespaceDir = '', cgroup = ''] = process.argv.slice(2);
if (!basename(dir).startsWith('edgetide-lab-') || !namespaceDir.startsWith(dir) || cgroup !== `/${basename(dir)}`) {
  throw new Error('The janitor removes only what startSandbox made.');
}

// A supervisor may signal every process of the job; this one has to outlast the others.
for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => {});
await text(process.stdin);

const deadline = performance.now() + PATIENCE_MS;
while (existsSync(dir)) {
  try {
    await sweep();
  } catch (error) {
    // Processes take a moment to die, and hold their cgroups and files until then.
    if (performance.now() > deadline) throw error;
    await setTimeout(50);
  }
}

async function sweep(): Promise<void> {
  const namespaces = existsSync(namespaceDir) ? readdirSync(namespaceDir).map((name) => join(namespaceDir, name)) : [];
  const cgroups = cgroupsDeepestFirst();
  const pids = new Set([...pidsInNamespaces(namespaces), ...cgroups.flatMap(pidsInCgroup)]);
  for (const pid of pids) unlessGone(() => process.kill(pid, 'SIGKILL'));
  // Under cgroup v1 a paused container dies only once it is thawed.
  for (const path of cgroups) unlessGone(() => writeFileSync(join(path, 'freezer.state'), 'THAWED', { flag: 'r+' }));
  if (pids.size > 0) throw new Error(`Processes ${[...pids].join(', ')} are still running.`);

  for (const path of cgroups) rmdirSync(path);
  // Docker's own mounts were in private mount namespaces, and went with its processes.
  for (const path of namespaces) await run('umount', ['--lazy', path]);
  rmSync(dir, { recursive: true, force: true });
}

/** Only the lab starts processes in its namespaces. This also finds those that daemonised, such as Docker's shims. */
function pidsInNamespaces(paths: string[]): number[] {
  const ours = new Set(paths.map(identityOf));
  const pids = readdirSync('/proc').map(Number).filter(Number.isInteger);
  return pids.filter((pid) => unlessGone(() => ours.has(identityOf(`/proc/${pid}/ns/net`))));
}

function identityOf(path: string): string {
  const { dev, ino } = statSync(path);
  return `${dev}:${ino}`;
}

function pidsInCgroup(path: string): number[] {
  const lines = readFileSync(join(path, 'cgroup.procs'), 'utf8').split('\n');
  return lines.map(Number).filter((pid) => pid > 0);
}

/** Cgroup v2 has one tree at the root; v1 has one per controller, some of them under several names. */
function cgroupsDeepestFirst(): string[] {
  const trees = [CGROUP_ROOT, ...subdirectories(CGROUP_ROOT)].map((tree) => join(tree, cgroup));
  const walk = (path: string): string[] => [...subdirectories(path).flatMap(walk), path];
  return trees.filter((path) => existsSync(path)).flatMap(walk);
}

function subdirectories(path: string): string[] {
  const entries = readdirSync(path, { withFileTypes: true });
  return entries.filter((entry) => entry.isDirectory()).map((entry) => join(path, entry.name));
}

function unlessGone<T>(action: () => T): T | undefined {
  try {
    return action();
  } catch {
    return undefined;
  }
}
