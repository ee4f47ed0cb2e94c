import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';

const DEBIAN_PACKAGES = {
  'apt-get': 'apt',
  busybox: 'busybox-static',
  containerd: 'docker.io',
  ctr: 'containerd',
  curl: 'curl',
  dig: 'bind9-dnsutils',
  dnsperf: 'dnsperf',
  docker: 'docker.io',
  'docker-registry': 'docker-registry',
  dockerd: 'docker.io',
  'dpkg-deb': 'dpkg',
  etcd: 'etcd-server',
  etcdctl: 'etcd-client',
  gdnsd: 'gdnsd',
  h2load: 'nghttp2-client',
  haproxy: 'haproxy',
  ip: 'iproute2',
  iptables: 'iptables',
  ldconfig: 'libc-bin',
  ldd: 'libc-bin',
  libvirtd: 'libvirt-daemon',
  mcopy: 'mtools',
  mformat: 'mtools',
  'mkfs.ext4': 'e2fsprogs',
  mount: 'mount',
  nft: 'nftables',
  nginx: 'nginx-light',
  nsd: 'nsd',
  nsenter: 'util-linux',
  pebble: 'pebble',
  perl: 'perl',
  ping: 'iputils-ping',
  promtool: 'prometheus',
  'qemu-system-x86_64': 'qemu-system-x86',
  runc: 'docker.io',
  skopeo: 'skopeo',
  ss: 'iproute2',
  ssh: 'openssh-client',
  'ssh-agent': 'openssh-client',
  'ssh-keygen': 'openssh-client',
  sshd: 'openssh-server',
  sudo: 'sudo',
  syslinux: 'syslinux',
  'systemd-analyze': 'systemd',
  tar: 'tar',
  tc: 'iproute2',
  umount: 'mount',
  unbound: 'unbound',
  unshare: 'util-linux',
  virsh: 'libvirt-clients',
  virtlogd: 'libvirt-daemon',
  xz: 'xz-utils',
};
export type Program = keyof typeof DEBIAN_PACKAGES;

export function requireRoot(): void {
  if (process.platform === 'linux' && process.getuid?.() === 0) return;
  throw new Error('The lab makes network namespaces, which needs root on Linux. Run it with sudo, or in a VM.');
}

/** Names everything that is missing at once, so that one install fixes it. */
export function requirePrograms(...programs: Program[]): void {
  const missing = programs.filter((program) => find(program) === undefined);
  if (missing.length === 0) return;
  const packages = new Set(missing.map((program) => DEBIAN_PACKAGES[program]));
  throw new Error(
    `The lab cannot find ${missing.join(', ')} on the PATH. On Debian, run: apt-get install ${[...packages].join(' ')}`,
  );
}

export function pathOf(program: Program): string {
  requirePrograms(program);
  return find(program) ?? program;
}

function find(program: Program): string | undefined {
  const directories = (process.env.PATH ?? '').split(delimiter);
  return directories.map((directory) => join(directory, program)).find((path) => existsSync(path));
}
