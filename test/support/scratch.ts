import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { processIds } from '../../agent/system/procfs.ts';
import { listen } from '../../lib/support/listen.ts';

const folders = [];
process.on('exit', () => {
  for (const folder of folders) rmSync(folder, { recursive: true, force: true });
});

/** Removed when the test file ends. */
export function scratchDir() {
  const folder = mkdtempSync(join(tmpdir(), 'edgetide-test-'));
  folders.push(folder);
  return folder;
}

/** A port that is held on `address` until the test ends. */
export async function takenPort(t, address = '127.0.0.1') {
  const server = createServer((socket) => socket.destroy());
  t.after(() => server.close());
  return listen(server, { who: 'The test', address, port: 0, setting: 'nothing' });
}

// Below the range that the kernel hands out, and apart for each test file, so that nothing else takes one meanwhile.
let nextPort = 10_000 + (process.pid % 400) * 50;
export function sparePort() {
  return nextPort++;
}

/** The living processes whose environment has this `NAME=value`. */
export function processesWith(variable) {
  return processIds().filter((pid) => {
    try {
      return readFileSync(`/proc/${pid}/environ`, 'utf8').split('\0').includes(variable);
    } catch {
      return false;
    }
  });
}

export function pidOfInstance(id) {
  return processesWith(`EDGETIDE_INSTANCE=${id}`)[0];
}
