import { existsSync } from 'node:fs';
import { chmod, mkdir, readFile, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { outputOf, run } from '../../lab/harness/command.ts';
import { startDaemon } from '../../lab/harness/daemon.ts';
import { type Machine, machineAt } from '../../lab/harness/machine.ts';
import { requirePrograms } from '../../lab/harness/requirements.ts';
import { hostNetwork, ip, PLACES, type Place, routeTo, type Switch } from './wiring.ts';

/** Its commands see libvirt's own /run, /var/log and users, so plain qemu:///system works for them too. */
export interface QemuHost extends Machine, Place {
  /** For virsh, from any namespace. */
  uri: string;
  /** A folder that QEMU's user can reach, at the same path everywhere. */
  imageDir: string;
}

const PRIVATE_FOLDERS = ['run', 'var/lib', 'var/log', 'var/cache', 'etc/libvirt'];
const PRIVATE_FILES = ['etc/passwd', 'etc/group'];
// Debian's own number. The package that makes this user would also install systemd.
const QEMU_ID = 64055;
const PRIVATE_VIEW = `
for path in ${[...PRIVATE_FOLDERS, ...PRIVATE_FILES].join(' ')}; do mount --bind "$0/$path" "/$path"; done
# A new /sys shows this namespace's network devices, and no cgroups for libvirt to leave things in.
umount --lazy /sys
mount -t sysfs -o ro sysfs /sys
# A /dev without KVM, unless a test asks for it, so that the tests are the same on every machine.
mkdir "$0/dev"
mount -t tmpfs -o mode=755 dev "$0/dev"
(cd /dev && cp -a --parents null zero full random urandom tty fd stdin stdout stderr net/tun "$0/dev")
if [ -e "$0/kvm" ] && [ -e /dev/kvm ]; then cp -a /dev/kvm "$0/dev" && chown ${QEMU_ID} "$0/dev/kvm"; fi
umount --lazy /dev
mount --move "$0/dev" /dev
mkdir /dev/pts
mount -t devpts -o newinstance,ptmxmode=666 pts /dev/pts
mknod -m 666 /dev/ptmx c 5 2
exec "$@"`;

/** libvirtd with its QEMU driver, in namespaces of its own on the lab's switch. It ends with the lab. */
export async function startQemuHost(lab: Switch, { withKvm = false }: { withKvm?: boolean } = {}): Promise<QemuHost> {
  requirePrograms('libvirtd', 'virtlogd', 'virsh', 'qemu-system-x86_64', 'mount');
  const machine = await plugIn(lab);
  const root = join(machine.dir, 'root');
  const imageDir = join(machine.dir, 'images');
  await fillRoot(root);
  if (withKvm) await writeFile(join(root, 'kvm'), '');
  await mkdir(imageDir);
  for (const folder of [lab.dir, machine.dir, imageDir]) await chmod(folder, 0o711);

  const virtlogd = await startDaemon(machine, {
    name: 'virtlogd',
    command: ['unshare', '--mount', '--propagation=private', 'sh', '-ec', PRIVATE_VIEW, root, 'virtlogd'],
    isReady: () => existsSync(join(root, 'run/libvirt/virtlogd-sock')),
  });
  const inside = (command: string, args: string[], cwd: string | URL = process.cwd()): string[] => {
    return [`--mount=/proc/${virtlogd.pid}/ns/mnt`, `--wdns=${cwd}`, '--', command, ...args];
  };
  const uri = `qemu+unix:///system?socket=${join(root, 'run/libvirt/libvirt-sock')}`;
  await startDaemon(machine, {
    name: 'libvirtd',
    command: ['nsenter', ...inside('libvirtd', [])],
    // The first answer waits for libvirt to probe QEMU.
    isReady: async () => (await run('virsh', ['--connect', uri, 'capabilities'])).code === 0,
  });

  return {
    ...machine,
    ...PLACES.qemu,
    uri,
    imageDir,
    run: (command, args, options) => machine.run('nsenter', inside(command, args), options),
    output: (command, args, options) => machine.output('nsenter', inside(command, args), options),
    spawn: (command, args, options) => machine.spawn('nsenter', inside(command, args, options?.cwd), options),
  };
}

async function plugIn(lab: Switch): Promise<Machine> {
  // Beside the lab's other namespaces, where the janitor finds it.
  const netns = join(dirname(lab.core.netns), 'qemu');
  const machine = machineAt({ name: 'qemu', address: PLACES.qemu.address, netns, dir: join(lab.dir, 'qemu') });
  await mkdir(machine.dir);
  await writeFile(netns, '');
  await outputOf('unshare', [`--net=${netns}`, 'sh', '-c', 'echo 1 >/proc/sys/net/ipv4/ip_forward']);
  await ip(lab.core, [`link add to-qemu type veth peer name eth0 netns "${netns}"`, 'link set to-qemu master eth0 up']);
  await ip(machine, hostNetwork(lab, PLACES.qemu));
  await routeTo(lab, PLACES.qemu);
  return machine;
}

async function fillRoot(root: string): Promise<void> {
  for (const folder of PRIVATE_FOLDERS) await mkdir(join(root, folder), { recursive: true });
  const extend = async (path: string, line: string) =>
    writeFile(join(root, path), `${line}\n${await readFile(`/${path}`, 'utf8')}`);
  await extend('etc/passwd', `libvirt-qemu:x:${QEMU_ID}:${QEMU_ID}::/var/lib/libvirt:/usr/sbin/nologin`);
  await extend('etc/group', `libvirt-qemu:x:${QEMU_ID}:`);
  // There is no polkit to ask. Only root may open the socket.
  const daemon =
    'auth_unix_ro = "none"\nauth_unix_rw = "none"\nunix_sock_ro_perms = "0700"\nunix_sock_rw_perms = "0700"\n';
  await writeFile(join(root, 'etc/libvirt/libvirtd.conf'), daemon);
  await writeFile(join(root, 'etc/libvirt/qemu.conf'), 'security_driver = "none"\ncgroup_controllers = []\n');
}
