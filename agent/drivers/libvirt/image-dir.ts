import { accessSync, constants, existsSync, statSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { EdgetideError } from '../../../lib/model/errors.ts';
import type { Hypervisor } from '../../../lib/model/image.ts';

function withAncestors(path: string): string[] {
  return path === dirname(path) ? [path] : [path, ...withAncestors(dirname(path))];
}

/** Throws unless the agent could keep images there, and the hypervisor read them. Returns the whole path. */
export function checkImageDir(given: string, hypervisor: Hypervisor): string {
  const path = resolve(given);
  const existing = withAncestors(path).filter((folder) => existsSync(folder));
  try {
    accessSync(existing[0] ?? path, constants.W_OK);
  } catch {
    const remedy = 'Run the agent as root, or give --image-dir a folder of its own.';
    throw new EdgetideError('invalid', `This user cannot keep images in ${path}.`, remedy);
  }
  const closed = existing.find((folder) => (statSync(folder).mode & constants.S_IXOTH) === 0);
  if (hypervisor === 'qemu' && closed) {
    const problem = `QEMU runs as a user of its own, who cannot pass through ${closed} to the images.`;
    throw new EdgetideError('invalid', problem, `Run \`chmod o+x ${closed}\`, or choose another --image-dir.`);
  }
  return path;
}
