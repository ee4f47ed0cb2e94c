import { rm } from 'node:fs/promises';
import { tailOfFile } from '../log-file.ts';

export const XEN_CONSOLE_DIR = '/var/log/xen/console';
const LIBXL_DIR = '/var/log/libvirt/libxl';
const QEMU_DIR = '/var/log/libvirt/qemu';

export function xenConsoleLog(name: string): string {
  return `${XEN_CONSOLE_DIR}/guest-${name}.log`;
}

async function libxlLines(name: string): Promise<string[]> {
  const tails = [name, 'libxl-driver'].map((log) => tailOfFile(`${LIBXL_DIR}/${log}.log`, 20).catch(() => ''));
  return (await Promise.all(tails)).reverse().join('').split('\n');
}

/**
 * libvirt says only "failed to create new domain"; the cause is in libxl's logs. Call this before creating a
 * domain, and what it returns after a failure.
 */
export async function watchLibxlLogs(name: string): Promise<() => Promise<string[]>> {
  const earlier = new Set(await libxlLines(name));
  return async () => {
    const fresh = (await libxlLines(name)).filter((line) => !earlier.has(line));
    return fresh.slice(0, 3).map((line) => line.replace(/^\S+ \S+: /, '').replace(/\S+\.c:\d+: ?/, ''));
  };
}

/** Every instance has a new name, so these would pile up. The agent may not be allowed to remove them. */
export async function removeHostLogs(name: string): Promise<void> {
  const paths = [xenConsoleLog(name), `${LIBXL_DIR}/${name}.log`, `${QEMU_DIR}/${name}.log`];
  await Promise.allSettled(paths.map((path) => rm(path, { force: true })));
}
