import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, openSync, readdirSync, rmSync, writeSync } from 'node:fs';
import { join } from 'node:path';
import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import { codeOf } from '../../lib/model/errors.ts';
import { SERVICE_DEFAULTS } from '../../lib/model/service.ts';
import { tailOfFile, trimLog } from './log-file.ts';
import { bootId, type ProcessStat, parseStat, processIds, readOrThrow, residentBytes, statOf } from './procfs.ts';

// The child records its own identity before it becomes the service, so an agent that is killed at any moment
// leaves no process that it cannot find again. The command's words are arguments, never part of the script.
const RECORD_AND_RUN = 'read -r edgetide_stat </proc/$$/stat && echo "$edgetide_stat" >&3 && exec "$@" 3>&-';
const EXIT_POLL_MS = 200;
const SCAN_KEPT_MS = 1000;
const POLLS_PER_LOG_TRIM = 25;
const PROCESSES_PER_TURN = 100;

export interface GroupOptions {
  cwd: string;
  env: Record<string, string>;
  /** Who it runs as, with no other groups. By default, the agent's own user. */
  user?: { uid: number; gid: number };
}

/** Runs each instance as a process group that outlives the agent. Its folder in `root` holds its identity and its log. */
export class ProcessGroups {
  readonly #root: string;
  readonly #census = new Census();
  readonly #bootId = bootId();
  /** Only a parent learns an exit code, so adopted processes are missing here. */
  readonly #children = new Map<string, { pid: number; ending?: string }>();

  constructor(root: string) {
    this.#root = root;
  }

  /** The caller makes the folder, and `remove` deletes it. */
  folderOf(id: string): string {
    return join(this.#root, id);
  }

  async start(id: string, command: readonly string[], { cwd, env, user }: GroupOptions): Promise<void> {
    const files: number[] = [];
    try {
      const log = openSync(this.#logPath(id), 'a', 0o600);
      files.push(log);
      const identity = openSync(this.#identityPath(id), 'w', 0o600);
      files.push(identity);
      writeSync(identity, `${this.#bootId}\n`);
      const child = spawn('/bin/sh', ['-c', RECORD_AND_RUN, 'sh', ...command], {
        cwd,
        env,
        ...user,
        detached: true,
        stdio: ['ignore', log, log, identity],
      });
      await once(child, 'spawn');
      const known: { pid: number; ending?: string } = { pid: Number(child.pid) };
      this.#children.set(id, known);
      child.unref();
      child.on('exit', (code, signal) => {
        known.ending = signal ? `was killed by ${signal}` : `exited with code ${code}`;
      });
    } finally {
      for (const file of files) closeSync(file);
    }
  }

  async exited(id: string, signal: AbortSignal): Promise<string> {
    for (let polls = 1; this.#isRunning(id); polls++) {
      await sleep(EXIT_POLL_MS, undefined, { signal });
      if (polls % POLLS_PER_LOG_TRIM === 0) await trimLog(this.#logPath(id)).catch(() => undefined);
    }
    return this.#children.get(id)?.ending ?? 'exited';
  }

  signal(id: string, signal: NodeJS.Signals): void {
    signalGroup(this.#groupOf(id), signal);
  }

  async remove(id: string, stopSeconds: number = SERVICE_DEFAULTS.stopTimeout): Promise<void> {
    const group = this.#groupOf(id);
    const deadline = performance.now() + stopSeconds * 1000;
    if (group !== undefined) {
      signalGroup(group, 'SIGTERM');
      signalGroup(group, 'SIGCONT');
      // A signal still finds a group of zombies, which a slow init may keep for long.
      while (signalGroup(group, 0) && (await this.#census.members(group, performance.now())).length > 0) {
        if (performance.now() > deadline) signalGroup(group, 'SIGKILL');
        await sleep(50);
      }
    }
    this.#children.delete(id);
    rmSync(this.folderOf(id), { recursive: true, force: true });
  }

  list(): { id: string; running: boolean }[] {
    return readdirSync(this.#root).map((id) => ({ id, running: this.#isRunning(id) }));
  }

  logs(id: string, lines: number): Promise<string> {
    return tailOfFile(this.#logPath(id), lines);
  }

  async consumption(id: string): Promise<{ cpuSeconds: number; memory: number } | undefined> {
    const group = this.#groupOf(id);
    if (group === undefined) return undefined;
    const recent = await this.#census.members(group, performance.now() - SCAN_KEPT_MS);
    const known = recent.length > 0 ? recent : await this.#census.members(group, performance.now());
    const members = known.flatMap(({ pid }) => statOf(pid) ?? []);
    if (members.length === 0) return undefined;
    return {
      cpuSeconds: members.reduce((sum, { cpuSeconds }) => sum + cpuSeconds, 0),
      memory: members.reduce((sum, { pid }) => sum + residentBytes(pid), 0),
    };
  }

  #logPath(id: string): string {
    return join(this.#root, id, 'log');
  }

  #identityPath(id: string): string {
    return join(this.#root, id, 'identity');
  }

  #recorded(id: string): ProcessStat | undefined {
    const [boot, stat = ''] = readOrThrow(this.#identityPath(id)).split('\n');
    return boot === this.#bootId ? parseStat(stat) : undefined;
  }

  #isRunning(id: string): boolean {
    const child = this.#children.get(id);
    if (child) return child.ending === undefined;
    const group = this.#groupOf(id);
    return group !== undefined && statOf(group)?.zombie === false;
  }

  /** A group can outlive its leader, but is not ours any more once another process has the leader's ID. */
  #groupOf(id: string): number | undefined {
    const recorded = this.#recorded(id);
    if (!recorded) return this.#children.get(id)?.pid;
    const holder = statOf(recorded.pid);
    return holder && holder.startTime !== recorded.startTime ? undefined : recorded.pid;
  }
}

/** Returns false if there is no such group. */
function signalGroup(group: number | undefined, signal: NodeJS.Signals | 0): boolean {
  try {
    return group !== undefined && process.kill(-group, signal);
  } catch (error) {
    if (codeOf(error) !== 'ESRCH') throw error;
    return false;
  }
}

async function scan(): Promise<Map<number, ProcessStat[]>> {
  const living: ProcessStat[] = [];
  for (const [i, pid] of processIds().entries()) {
    if (i % PROCESSES_PER_TURN === 0) await nextTurn();
    const stat = statOf(pid);
    if (stat && !stat.zombie) living.push(stat);
  }
  return Map.groupBy(living, ({ group }) => group);
}

/** Finding a group's members means reading all of /proc, so everyone who asks at about the same time shares one scan. */
class Census {
  #running: Promise<unknown> | undefined;
  #latest: Promise<Map<number, ProcessStat[]>> = Promise.resolve(new Map());
  #began = -Infinity;

  /** Returns the living members, from a scan that began no earlier than `since` on the monotonic clock. */
  async members(group: number, since: number): Promise<ProcessStat[]> {
    while (this.#began < since && this.#running) await this.#running;
    if (this.#began < since) {
      this.#began = performance.now();
      this.#latest = scan();
      this.#running = Promise.allSettled([this.#latest]).then(() => {
        this.#running = undefined;
      });
    }
    return (await this.#latest).get(group) ?? [];
  }
}
