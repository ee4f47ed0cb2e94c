import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { XEN_CONSOLE_DIR } from '../drivers/libvirt/host-logs.ts';
import { processIds, readIfPresent } from '../drivers/procfs.ts';
import { PLAIN_ENV } from '../drivers/program.ts';
import { miss } from './finding.ts';

export function checkXenHypervisor(): string {
  if (readIfPresent('/sys/hypervisor/type').trim() !== 'xen') {
    miss('This machine was not booted under Xen.', 'Install xen-system, and reboot into its entry in GRUB.');
  }
  if (!readIfPresent('/proc/xen/capabilities').includes('control_d')) {
    miss('This machine is a Xen guest, not dom0.', 'Run the agent in dom0, with xenfs mounted on /proc/xen.');
  }
  const version = ['major', 'minor'].map((part) => readIfPresent(`/sys/hypervisor/version/${part}`).trim());
  return `dom0 of Xen ${version.join('.')}`;
}

export function checkXenConsole(): string {
  const commands = processIds().map((pid) => readIfPresent(`/proc/${pid}/cmdline`));
  const daemon = commands.find((command) => /^[^\0]*xenconsoled\0/.test(command)) ?? '';
  const folder = /--log-dir[=\0]([^\0]*?)\/?\0/.exec(daemon)?.[1] ?? XEN_CONSOLE_DIR;
  if (/--log[=\0](guest|all)\0/.test(daemon) && folder === XEN_CONSOLE_DIR) return `logged in ${XEN_CONSOLE_DIR}`;
  const remedy = `Start xenconsoled with --log=guest --log-dir=${XEN_CONSOLE_DIR}; on Debian, in /etc/default/xen.`;
  return miss('Guests’ consoles are not logged, so a crash will show no output.', remedy);
}

export function checkKvm(): string {
  if (existsSync('/dev/kvm')) return '/dev/kvm is there';
  const remedy = 'Turn on virtualization in the firmware, and load kvm_intel or kvm_amd.';
  return miss('There is no /dev/kvm, so QEMU would emulate guests, many times more slowly.', remedy);
}

export function checkProgram(name: string, debianPackage: string, neededFor: string): string {
  const path = (PLAIN_ENV.PATH ?? '')
    .split(delimiter)
    .map((folder) => join(folder, name))
    .find((file) => existsSync(file));
  return (
    path ?? miss(`${name} is missing, which ${neededFor} needs.`, `Install it; on Debian it is in ${debianPackage}.`)
  );
}

export function checkForwarding(): string {
  if (readIfPresent('/proc/sys/net/ipv4/ip_forward').trim() === '1') return 'on';
  const remedy = 'Run `sysctl -w net.ipv4.ip_forward=1`, and keep that in /etc/sysctl.d.';
  return miss('This host forwards no packets, so other machines cannot be routed to its instances.', remedy);
}
