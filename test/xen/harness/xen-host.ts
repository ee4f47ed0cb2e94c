import { existsSync, readFileSync } from 'node:fs';
import { copyFile, mkdir, readFile, rm, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { allFinished, hasExited, outputOf } from '../../lab/harness/command.ts';
import { startDaemon } from '../../lab/harness/daemon.ts';
import { type Machine, machineAt } from '../../lab/harness/machine.ts';
import { requirePrograms } from '../../lab/harness/requirements.ts';
import { agentPackages, CHECKOUT, ownFiles } from './checkout.ts';
import { dom0Image, makeDisk } from './dom0-image.ts';
import { connect, quote, type RemoteShell } from './remote-shell.ts';
import { hostNetwork, ip, PLACES, type Place, routeTo, type Switch } from './wiring.ts';

const BOOT_LIMIT_MS = 300_000;
const SCRATCH = '/var/lib/lab';
// SVM with nested paging is what lets Xen run PVH guests. RDRAND spares each kernel a wait for entropy.
const PROCESSOR = 'qemu64,+svm,+npt,+ssse3,+sse4.1,+sse4.2,+popcnt,+rdrand';

/** Commands run in dom0. `kill` on a spawned one signals it there; if that ends it, the exit code is 255. */
export interface XenHost extends RemoteShell, Place {
  name: 'xen';
  /** This Node.js, at the same path as here. */
  node: string;
  /** A copy of the checkout, at the same path as here, without Node-RED or development packages. */
  project: string;
  /** Scratch space in dom0. */
  dir: string;
  /** Copies the checkout again, apart from node_modules. */
  sync(): Promise<void>;
  copyIn(localPath: string, remotePath: string): Promise<void>;
  readFile(remotePath: string): Promise<string>;
}

/** Xen and a Debian dom0 with libvirt, under emulation, on the lab's switch. It ends with the lab. */
export async function startXenHost(lab: Switch, processorFlags: string[] = []): Promise<XenHost> {
  requirePrograms('qemu-system-x86_64', 'ssh', 'ssh-keygen', 'mkfs.ext4', 'tar');
  // The emulator and ssh run beside the switch, where the janitor finds them.
  const outside = machineAt({ ...lab.core, name: 'xen', dir: join(lab.dir, 'xen') });
  const key = join(outside.dir, 'key');
  await mkdir(outside.dir);
  await outputOf('ssh-keygen', ['-q', '-t', 'ed25519', '-N', '', '-f', key]);
  const [image, labDisk] = await allFinished([dom0Image(), makeLabDisk(lab, outside.dir, key)]);

  await ip(lab.core, ['tuntap add to-xen mode tap', 'link set to-xen master eth0 up']);
  await routeTo(lab, PLACES.xen);
  await boot(outside, image, labDisk, [PROCESSOR, ...processorFlags].join(','));
  const shell = await connect(outside, PLACES.xen.address, key);
  await shell.output('virsh', ['--connect', 'xen:///system', 'version']);

  return {
    ...shell,
    ...PLACES.xen,
    name: 'xen',
    node: process.execPath,
    project: CHECKOUT,
    dir: SCRATCH,
    async sync() {
      const archive = join(outside.dir, 'checkout.tar');
      const files = ownFiles();
      await outputOf('tar', ['-cf', archive, '-C', CHECKOUT, ...files]);
      const replace = 'cd "$0" && rm -rf "$@" && tar -x';
      await shell.output('sh', ['-c', replace, CHECKOUT, ...files], { input: await readFile(archive) });
    },
    async copyIn(localPath, remotePath) {
      const args = ['-c', 'mkdir -p "$0" && cat >"$1"', dirname(remotePath), remotePath];
      await shell.output('sh', args, { input: await readFile(localPath) });
    },
    async readFile(remotePath) {
      const { code, stdout, stderr } = await shell.run('cat', [remotePath]);
      if (code !== 0) throw new Error(`Cannot read ${remotePath} in dom0: ${stderr.trim()}`);
      return stdout;
    },
  };
}

/** What differs from one boot to the next: the checkout, Node.js, the key and the addresses. */
async function makeLabDisk(lab: Switch, dir: string, key: string): Promise<string> {
  const stage = join(dir, 'stage');
  await mkdir(join(stage, 'checkout'), { recursive: true });
  const copy = 'cd "$0" && cp -a --parents -t "$@"';
  await outputOf('sh', ['-c', copy, CHECKOUT, join(stage, 'checkout'), ...ownFiles(), ...agentPackages()]);
  await copyFile(process.execPath, join(stage, 'node'));
  await copyFile(key, join(stage, 'key'));
  await copyFile(`${key}.pub`, join(stage, 'key.pub'));
  await writeFile(join(stage, 'network'), `${hostNetwork(lab, PLACES.xen).join('\n')}\n`);
  const setup = [
    'ip -batch /lab/network',
    `mkdir -p ${SCRATCH} ${quote(CHECKOUT)}`,
    `mount --bind /lab/checkout ${quote(CHECKOUT)}`,
    `mkdir -p ${quote(dirname(process.execPath))}`,
    `: >${quote(process.execPath)}`,
    `mount --bind /lab/node ${quote(process.execPath)}`,
  ];
  await writeFile(join(stage, 'setup'), `${setup.join('\n')}\n`);

  const disk = join(dir, 'lab.img');
  await makeDisk(stage, disk, '1G');
  await rm(stage, { recursive: true });
  return disk;
}

async function boot(outside: Machine, image: string, labDisk: string, processor: string): Promise<void> {
  const serial = join(outside.dir, 'console.log');
  const xen = 'console=com1 dom0_mem=1280M,max:1280M spec-ctrl=no xpti=no pv-l1tf=no bootscrub=no';
  const linux = 'console=hvc0 quiet mitigations=off cryptomgr.notests net.ifnames=0 panic=-1';
  const emulator = await startDaemon(outside, {
    name: 'emulator',
    command: [
      // The writes to the root disk go to a temporary file.
      ...[`TMPDIR=${outside.dir}`, 'qemu-system-x86_64', '-nodefaults', '-no-user-config', '-no-reboot'],
      ...['-accel', 'tcg', '-machine', 'pc', '-cpu', processor, '-smp', '1', '-m', '3072'],
      ...['-display', 'none', '-serial', `file:${serial}`],
      ...['-kernel', join(image, 'xen'), '-append', xen],
      ...['-initrd', `${join(image, 'vmlinux')} ${linux},${join(image, 'initrd')}`],
      ...['-drive', `file=${join(image, 'root.img')},format=raw,if=virtio,snapshot=on`],
      ...['-drive', `file=${labDisk},format=raw,if=virtio,cache=unsafe`],
      ...['-netdev', 'tap,id=lab,ifname=to-xen,script=no,downscript=no'],
      ...['-device', 'virtio-net-pci,netdev=lab,romfile='],
    ],
    isReady: () => existsSync(serial),
  });

  const deadline = performance.now() + BOOT_LIMIT_MS;
  while (!readFileSync(serial, 'utf8').includes('dom0 is ready')) {
    if (hasExited(emulator) || performance.now() > deadline) {
      const fate = hasExited(emulator) ? 'stopped' : `was not up after ${BOOT_LIMIT_MS / 1000} s`;
      const logs = [serial, join(outside.dir, 'emulator.log')].map((path) => readFileSync(path, 'utf8')).join('');
      throw new Error(`The Xen host ${fate}. Its console ends:\n${logs.trim().split('\n').slice(-50).join('\n')}`);
    }
    await setTimeout(200);
  }
}
