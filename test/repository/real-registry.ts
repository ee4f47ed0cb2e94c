// Shared by the lab's repository tests, which need docker-registry.
import { randomBytes } from 'node:crypto';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { after } from 'node:test';
import { pushImage } from '../../repository/push.ts';
import { machineAt } from '../lab/harness/machine.ts';
import { requireRoot } from '../lab/harness/requirements.ts';
import { startSecureRegistry } from '../lab/harness/secure-registry.ts';
import { scratchDir } from '../support/scratch.ts';
import { XEN } from './fake-registry.ts';

/** This process's own network, at a loopback address that no other test file has. */
export function loopbackMachine() {
  requireRoot();
  const { pid } = process;
  const address = `127.${128 + (pid >> 16)}.${(pid >> 8) & 255}.${pid & 255}`;
  return machineAt({ name: 'loopback', address, netns: `/proc/${pid}/ns/net`, dir: scratchDir() });
}

export function fileOf(bytes) {
  const path = join(scratchDir(), 'file');
  writeFileSync(path, bytes);
  return path;
}

/** Runs until the test file ends. */
export async function realRegistry() {
  const registry = await startSecureRegistry(loopbackMachine());
  after(() => registry.stop());
  const { host, username, password, caFile } = registry;
  const access = { username, password, ca: readFileSync(caFile, 'utf8') };
  const push = async (name, { size = 1000, platform = XEN, add = false } = {}) => {
    const kernel = randomBytes(size);
    const image = { config: { flavour: 'linux', ...platform }, files: { kernel: fileOf(kernel) }, add };
    return { kernel, ...(await pushImage(`${host}/${name}`, access, image)) };
  };
  return { ...registry, access, push };
}
