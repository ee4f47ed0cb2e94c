import assert from 'node:assert/strict';
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, readlinkSync, realpathSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { PATIENCE_MS } from './program.ts';

// Children have groups of their own and so miss a Ctrl-C; exiting lets each workspace end them.
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => process.exit(1));

/** A temporary folder. What a test starts runs in it, which tells its processes from all others. */
export class Workspace {
  readonly root = realpathSync(mkdtempSync(join(tmpdir(), 'edgetide-install-')));

  constructor() {
    process.on('exit', () => this[Symbol.dispose]());
  }

  folder(name) {
    const path = join(this.root, name);
    mkdirSync(path, { recursive: true });
    return path;
  }

  /** Agents and instances are detached, so neither the process group nor the parent would find them. */
  processes() {
    return readdirSync('/proc')
      .filter((name) => /^\d+$/.test(name))
      .flatMap((pid) => {
        try {
          const command = readFileSync(`/proc/${pid}/cmdline`, 'utf8').replaceAll('\0', ' ').trim();
          const ours = `${readlinkSync(`/proc/${pid}/cwd`)}/`.startsWith(`${this.root}/`);
          return ours ? [{ pid: Number(pid), command }] : [];
        } catch {
          // It has ended, or is another user's.
          return [];
        }
      });
  }

  async untilIdle() {
    const deadline = performance.now() + PATIENCE_MS;
    while (this.processes().length > 0 && performance.now() < deadline) await sleep(50);
    assert.deepEqual(this.processes(), []);
  }

  [Symbol.dispose]() {
    for (const { pid } of this.processes()) {
      try {
        process.kill(pid, 'SIGKILL');
      } catch (error) {
        if (error.code !== 'ESRCH') throw error;
      }
    }
    rmSync(this.root, { recursive: true, force: true, maxRetries: 5 });
  }
}
