import { chmodSync, copyFileSync, mkdirSync } from 'node:fs';
import { dirname, join } from 'node:path';
import type { RoutedMachine } from './network.ts';
import { requirePrograms } from './requirements.ts';

export interface Solo5Host extends RoutedMachine {
  /** The folder on its PATH that has the tenders. */
  bin: string;
  imageDir: string;
}

// A machine without udev keeps /dev/net/tun for root, so the host has one of its own, with the usual mode.
const WITH_OWN_TUN = 'mount -t tmpfs tmpfs /dev/net && mknod -m 666 /dev/net/tun c 10 200 && PATH=$0 exec "$@"';

/** Gives a machine the bridge `edgetide0` on its subnet, and installs `tenders`: the file for each program's name. */
export async function equipSolo5Host(machine: RoutedMachine, tenders: Record<string, string>): Promise<Solo5Host> {
  requirePrograms('mount', 'nft', 'unshare');
  const bin = join(machine.dir, 'bin');
  mkdirSync(bin);
  for (const [name, file] of Object.entries(tenders)) copyFileSync(file, join(bin, name));
  const guestsNeed = [dirname(machine.dir), machine.dir, bin, ...Object.keys(tenders).map((name) => join(bin, name))];
  for (const path of guestsNeed) chmodSync(path, 0o755);

  const gateway = machine.subnet.replace('.0/', '.1/');
  const input = `link add edgetide0 up type bridge\naddress add ${gateway} dev edgetide0\n`;
  await machine.output('ip', ['-batch', '-'], { input });
  await machine.output('sh', ['-c', 'echo 1 >/proc/sys/net/ipv4/ip_forward']);

  const path = `${bin}:${process.env.PATH}`;
  const inside = (...command: string[]): string[] => ['--mount', 'sh', '-c', WITH_OWN_TUN, path, ...command];
  return {
    ...machine,
    bin,
    imageDir: join(machine.dir, 'images'),
    run: (command, args, options) => machine.run('unshare', inside(command, ...args), options),
    output: (command, args, options) => machine.output('unshare', inside(command, ...args), options),
    spawn: (command, args, options) => machine.spawn('unshare', inside(command, ...args), options),
  };
}
