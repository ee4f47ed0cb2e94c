import { existsSync } from 'node:fs';
import { copyFile, cp, mkdir, readdir, readFile, rm, symlink, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { allFinished, outputOf } from '../../lab/harness/command.ts';
import { requirePrograms } from '../../lab/harness/requirements.ts';
import { cached, sources } from './cache.ts';
import { unpackedPackages } from './debian.ts';
import { debianKernel, packInitramfs } from './kernel.ts';

const PACKAGES = [
  ...['xen-hypervisor-4.17-amd64', 'xen-utils-4.17', 'libvirt-daemon-driver-xen', 'libvirt-clients'],
  ...[
    'openssh-server',
    'iproute2',
    'iputils-ping',
    'busybox-static',
    'dash',
    'coreutils',
    'util-linux',
    'libc-bin',
    'base-files',
  ],
];
const EARLY_MODULES = ['virtio_pci', 'virtio_net', 'virtio_blk', 'crc32c_generic', 'ext4'];
const HOST_MODULES = [
  ...['bridge', 'loop', 'xenfs'],
  ...['xen-evtchn', 'xen-gntdev', 'xen-gntalloc', 'xen-netback', 'xen-blkback'],
];
const INITRAMFS_INIT = `#!/bin/busybox sh
set -e
/bin/busybox mount -t proc proc /proc
mount -t devtmpfs dev /dev
while read -r module; do insmod "$module"; done </modules/early
mount -t ext4 -o noatime /dev/vda /root
mount --move /dev /root/dev
mount --move /proc /root/proc
exec /bin/busybox switch_root /root /init
`;

export function dom0Packages(): Promise<string> {
  return unpackedPackages('dom0-packages', PACKAGES);
}

/** A folder with xen, vmlinux, initrd and root.img. */
export async function dom0Image(): Promise<string> {
  requirePrograms('busybox', 'ldconfig', 'mkfs.ext4', 'xz');
  // The smaller cloud kernel cannot be a dom0.
  const [packages, kernel] = await allFinished([dom0Packages(), debianKernel('linux-image-amd64')]);
  const recipe = [packages, kernel.image, ...sources('dom0-image.ts', 'kernel.ts', 'dom0')];
  return cached('dom0', recipe, async (dir) => {
    // QEMU's multiboot loader does not decompress.
    await writeFile(join(dir, 'xen'), gunzipSync(await readFile(join(packages, 'boot/xen-4.17-amd64.gz'))));
    await decompressKernel(kernel.image, join(dir, 'vmlinux'));

    const early = join(dir, 'early');
    for (const folder of ['bin', 'dev', 'proc', 'root']) await mkdir(join(early, folder), { recursive: true });
    await copyFile(join(packages, 'bin/busybox'), join(early, 'bin/busybox'));
    await writeFile(join(early, 'init'), INITRAMFS_INIT, { mode: 0o755 });
    await kernel.addModules(early, 'early', EARLY_MODULES);
    await packInitramfs(early, join(dir, 'initrd'));

    const root = join(dir, 'root');
    await outputOf('cp', ['-a', packages, root]);
    await configure(root);
    await kernel.addModules(root, 'host', HOST_MODULES);
    await makeDisk(root, join(dir, 'root.img'), '4G');
    for (const folder of [early, root]) await rm(folder, { recursive: true });
  });
}

/** A sparse ext4 image of a folder. */
export async function makeDisk(folder: string, image: string, size: string): Promise<void> {
  const features = '^has_journal,^metadata_csum,^uninit_bg';
  await outputOf('mkfs.ext4', ['-q', '-O', features, '-N', '65536', '-d', folder, image, size]);
}

/** Xen would take many seconds over this under emulation. */
async function decompressKernel(image: string, target: string): Promise<void> {
  const bytes = await readFile(image);
  const input = bytes.subarray(bytes.indexOf('\xfd7zXZ\0', 0, 'latin1'));
  await outputOf('sh', ['-c', 'xz --decompress --single-stream >"$0"', target], { input });
}

/** Does what the packages' own scripts would have, as far as the lab needs it. */
async function configure(root: string): Promise<void> {
  await cp(join(import.meta.dirname, 'dom0'), root, { recursive: true });
  await outputOf('ldconfig', ['-r', root]);
  for (const applet of (await outputOf(join(root, 'bin/busybox'), ['--list'])).split('\n')) {
    const taken = ['bin', 'sbin', 'usr/bin', 'usr/sbin'].some((folder) => existsSync(join(root, folder, applet)));
    if (!taken) await symlink('busybox', join(root, 'bin', applet));
  }
  await rm(join(root, 'var/run'), { recursive: true, force: true });
  await symlink('../run', join(root, 'var/run'));

  // The emulated processor has no VME. With that in every model, none matches and the Xen driver does not start.
  const model = join(root, 'usr/share/libvirt/cpu_map/x86_486.xml');
  await writeFile(model, (await readFile(model, 'utf8')).replace("<feature name='vme'/>", ''));
  const drivers = join(root, 'usr/lib/x86_64-linux-gnu/libvirt/connection-driver');
  for (const file of await readdir(drivers)) if (!file.includes('libxl')) await rm(join(drivers, file));
}
