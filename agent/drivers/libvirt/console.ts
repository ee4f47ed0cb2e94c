// A daemon copies a guest's console to its log: virtlogd for QEMU, and xenconsoled for Xen. libvirt reports a domain's
// end without waiting for it, so on a busy host the last lines come later. The daemon closes the log after them.

import { readdir, stat } from 'node:fs/promises';
import { pause } from '../../../lib/support/clock.ts';
import { processIds, readIfPresent } from '../../system/procfs.ts';

const LOG_DAEMON = /^(virtlogd|xenconsoled)\n/;
const CHECK_EVERY_MS = 100;
const LONGEST_WAIT_MS = 10_000;

async function fileId(path: string): Promise<string | undefined> {
  const found = await stat(path, { bigint: true }).catch(() => undefined);
  return found && `${found.dev}:${found.ino}`;
}

/** Resolves once no daemon has the log of an ended domain open. An agent that may not look does not wait. */
export async function untilLogged(path: string, limitMs: number = LONGEST_WAIT_MS): Promise<void> {
  const limit = AbortSignal.timeout(limitMs);
  const log = await fileId(path);
  if (log === undefined) return;
  for (const pid of processIds().filter((pid) => LOG_DAEMON.test(readIfPresent(`/proc/${pid}/comm`)))) {
    for (const descriptor of await readdir(`/proc/${pid}/fd`).catch(() => [])) {
      while (!limit.aborted && (await fileId(`/proc/${pid}/fd/${descriptor}`)) === log) {
        await pause(CHECK_EVERY_MS, limit);
      }
    }
  }
}
