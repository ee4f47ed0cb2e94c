import { copyFile, cp, mkdir, readFile, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { FlavourName } from '../../../lib/model/image.ts';
import { allFinished } from '../../lab/harness/command.ts';
import { requirePrograms } from '../../lab/harness/requirements.ts';
import { makeBootDisk } from './boot-disk.ts';
import { cached, sources } from './cache.ts';
import { dom0Packages } from './dom0-image.ts';
import { debianKernel, type Kernel, packInitramfs } from './kernel.ts';

/** Debian's kernel and a busybox init that takes its address only from where the flavour would. */
export interface ContractGuest {
  /** Every flavour but osv, which boots from its disk. */
  kernel?: string;
  initrd?: string;
  disk?: string;
  click?: string;
  /** To push with the image. */
  cmdline?: string;
  /** In bytes. */
  memory: number;
}

/** What the MiniCache contract guest finds on its disk, and serves at /disk. */
export const DISK_CONTENT = 'content from the disk\n';
/** What the Unikraft contract guest serves at /page, unless a build's `files` replace it. */
export const IMAGE_PAGE = 'a page from the image';

const GUESTS = join(import.meta.dirname, 'guests');
const MEMORY = 96 * 2 ** 20;
const CUSTOM_CMDLINE = 'guest.address=$(EDGETIDE_ADDRESS)/$(EDGETIDE_PREFIX) guest.router=$(EDGETIDE_GATEWAY)';
const IGNORE_SHUTDOWN: FlavourName[] = ['rumprun', 'unikraft', 'mirageos'];
const READ_XENSTORE: FlavourName[] = ['clickos', 'rumprun'];
const XENSTORE_FILES = [
  ...['lib64/ld-linux-x86-64.so.2', 'lib/x86_64-linux-gnu/libc.so.6'],
  ...['usr/lib/x86_64-linux-gnu/libxenstore.so.4', 'usr/lib/x86_64-linux-gnu/libxentoolcore.so.1'],
];

/** The files are shared between runs: read them, and change only copies. */
export async function contractGuest(flavour: FlavourName): Promise<ContractGuest> {
  requirePrograms('busybox');
  const [packages, kernel] = await allFinished([dom0Packages(), debianKernel('linux-image-cloud-amd64')]);
  const recipe = [packages, kernel.image, ...sources('contract-guest.ts', 'boot-disk.ts', 'kernel.ts', 'guests')];
  const dir = await cached(`${flavour}-guest`, recipe, async (dir) => {
    const root = join(dir, 'root');
    await fillRoot(root, flavour, packages, kernel);
    await packInitramfs(root, join(dir, 'initrd'));
    await rm(root, { recursive: true });
    if (flavour === 'minicache') await writeFile(join(dir, 'disk'), DISK_CONTENT.padEnd(2 ** 20, '\0'));
    if (flavour === 'osv') await makeBootDisk(join(dir, 'disk'), kernel.image, join(dir, 'initrd'));
  });

  if (flavour === 'osv') return { disk: join(dir, 'disk'), memory: MEMORY };
  return {
    kernel: kernel.image,
    initrd: join(dir, 'initrd'),
    memory: MEMORY,
    ...(flavour === 'minicache' && { disk: join(dir, 'disk') }),
    ...(flavour === 'clickos' && { click: join(GUESTS, 'template.click') }),
    ...(flavour === 'custom' && { cmdline: CUSTOM_CMDLINE }),
  };
}

async function fillRoot(root: string, flavour: FlavourName, packages: string, kernel: Kernel): Promise<void> {
  for (const folder of ['bin', 'sbin', 'dev', 'proc', 'www']) {
    await mkdir(join(root, folder), { recursive: true });
  }
  const script = (name: string) => readFile(join(GUESTS, `${name}.sh`), 'utf8');
  const install = (path: string, text: string) => writeFile(join(root, path), text, { mode: 0o755 });
  await copyFile(join(packages, 'bin/busybox'), join(root, 'bin/busybox'));
  await install('init', [await script('common'), `flavour=${flavour}`, await script(flavour)].join('\n'));
  if (flavour === 'linux') await install('bin/answer', await script('answer'));
  if (flavour === 'unikraft') await install('www/page', IMAGE_PAGE);
  // The kernel runs this when Xen asks it to shut down.
  if (!IGNORE_SHUTDOWN.includes(flavour)) await install('sbin/poweroff', '#!/bin/busybox sh\npoweroff -f\n');

  await kernel.addModules(root, 'xen', ['xen-netfront', 'xen-blkfront']);
  const powerButton = flavour === 'linux' ? ['button', 'evdev'] : [];
  await kernel.addModules(root, 'qemu', ['virtio_pci', 'virtio_net', 'virtio_blk', ...powerButton]);

  if (!READ_XENSTORE.includes(flavour)) return;
  for (const tool of ['xenstore-read', 'xenstore-write']) {
    await copyFile(join(packages, 'usr/bin', tool), join(root, 'bin', tool));
  }
  for (const file of XENSTORE_FILES) {
    // The loader's link is absolute, and would lead to this machine's own.
    const source = file.replace('lib64/', 'lib/x86_64-linux-gnu/');
    await cp(join(packages, source), join(root, file), { dereference: true });
  }
}
